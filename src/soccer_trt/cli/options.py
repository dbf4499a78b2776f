"""The options that several verbs share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Protocol

import typer

from soccer_trt.cli.terminal import say
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.loading import ONNX_RUNTIMES
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE, Confidence, per_class
from soccer_trt.errors import SoccerTrtError

MODEL_HELP = "A built artefact, an ONNX file to build on first use, or the bundled wcc-yolo or football-yolo."

ModelArgument = Annotated[Path, typer.Argument(help=MODEL_HELP)]
TargetOption = Annotated[
    str, typer.Option(help="What to build a plain ONNX file for: auto, cpu or gpu. gpu:1 picks a GPU.")
]
RuntimeOption = Annotated[
    str | None, typer.Option(help="For an ONNX artefact: openvino, onnxruntime or onnxruntime-cuda.")
]
ConfOption = Annotated[str, typer.Option(help="Confidence threshold, for all classes or some: 0.3,ball=0.1")]
PluginsOption = Annotated[Path | None, typer.Option(help="The plugin library that a plan was built with.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class HasClasses(Protocol):
    @property
    def classes(self) -> Sequence[str]: ...


def check_runtime(runtime: str | None) -> None:
    if runtime not in (None, *ONNX_RUNTIMES):
        raise SoccerTrtError(f"--runtime {runtime}: expected {' or '.join(ONNX_RUNTIMES)}.")


def open_engine(model: Path, target: str, runtime: str | None, plugins: Path | None = None) -> Engine:
    check_runtime(runtime)
    engine = Engine(model, target=target, runtime=runtime, plugins=plugins)
    say(f"Running {model.name} on {engine.device}: {engine.runtime}, {engine.precision}")
    return engine


def parse_conf(text: str, engine: HasClasses) -> Confidence:
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        given = {name.strip(): float(value) for name, _, value in parts}
        if len(given) != len(parts):
            raise ValueError("a threshold is given twice.")
        conf = dict.fromkeys(engine.classes, given.pop("", DEFAULT_CONFIDENCE)) | given
        per_class(conf, engine.classes)
    except ValueError as error:
        raise SoccerTrtError(f"--conf {text}: {str(error).rstrip('.')}. Write it as 0.3 or 0.3,ball=0.1.") from error
    return conf
