"""Builds a model in several ways, and measures each artefact's speed and accuracy."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from soccer_trt.builder.options import BuildOptions, Report
from soccer_trt.builder.targets import Target
from soccer_trt.engine.openvino_network import fastest_float
from soccer_trt.errors import SoccerTrtError

MOST_BUILDS = 100


def sweep_builds(
    sizes: Sequence[tuple[int, int] | None],
    precisions: Sequence[str],
    batches: Sequence[int],
    calib: Path | None,
    plugins: Path | None,
) -> list[BuildOptions]:
    """An empty list of choices means the default build's."""
    if "int8" in precisions and calib is None:
        raise SoccerTrtError("--precision int8 needs frames. Add --calib, or --data with a train split.")
    default = BuildOptions()
    choices = product(sizes or [default.size], precisions or [default.precision], batches or [default.batch])
    builds = [
        BuildOptions(precision, size, batch, calib if precision == "int8" else None, plugins)
        for size, precision, batch in dict.fromkeys(choices)
    ]
    if len(builds) > MOST_BUILDS:
        raise SoccerTrtError(f"That sweep is {len(builds)} builds, over the limit of {MOST_BUILDS}. Split it.")
    return builds


def sweep(
    source: Path,
    target: Target,
    builds: Sequence[BuildOptions],
    measure: Callable[[Path], dict[str, Any]],
    report: Report,
) -> list[dict[str, Any]]:
    """A build that fails, as INT8 may at its accuracy gate, gets a result that says so, and the others go on."""
    from soccer_trt.builder.build import build, read_source

    read_source(source)  # What would fail every build is said once.
    builds, results = distinct(builds, target), []
    for number, options in enumerate(builds, 1):
        arguments = options.arguments()
        report(f"[{number}/{len(builds)}] Building with {' '.join(arguments)}")
        with tempfile.TemporaryDirectory() as folder:
            artefact = Path(folder) / source.stem
            try:
                build(source, artefact, target, options)
            except SoccerTrtError as error:
                results.append({"build_arguments": arguments, "error": str(error)})
            else:
                results.append({"build_arguments": arguments, **measure(artefact)})
    return results


def distinct(builds: Sequence[BuildOptions], target: Target) -> list[BuildOptions]:
    """On a CPU with no 16-bit type, --fp16 is the FP32 build again."""
    if not target.is_cpu or fastest_float() != "fp32":
        return list(builds)
    return [each for each in builds if each.precision != "fp16" or replace(each, precision="fp32") not in builds]
