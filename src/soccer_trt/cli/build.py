"""soccer-trt build"""

from pathlib import Path
from typing import Annotated

import typer

from soccer_trt.builder.options import CALIB_METHODS, LARGEST_BATCH, BuildOptions
from soccer_trt.builder.targets import resolve_target
from soccer_trt.bundled import resolve_model
from soccer_trt.cli.terminal import say
from soccer_trt.errors import SoccerTrtError
from soccer_trt.sizes import parse_size


def build(
    model: Annotated[Path, typer.Argument(help="A detection model as ONNX, or wcc-yolo or football-yolo.")],
    fp16: Annotated[bool, typer.Option("--fp16", help="The default: FP16, or a CPU's fastest 16-bit type.")] = False,
    fp32: Annotated[bool, typer.Option("--fp32", help="Full precision.")] = False,
    int8: Annotated[bool, typer.Option("--int8", help="INT8, calibrated and checked on --calib.")] = False,
    calib: Annotated[Path | None, typer.Option(help="Your frames: a dataset, a folder or a video.")] = None,
    calib_method: Annotated[str, typer.Option(help=f"For INT8: {', '.join(CALIB_METHODS)}.")] = CALIB_METHODS[0],
    gate: Annotated[bool, typer.Option(help="For INT8: hold accuracy to FP32's.")] = True,
    size: Annotated[str | None, typer.Option(metavar="HxW", help="Input size, if not the exported one.")] = None,
    batch: Annotated[int, typer.Option(min=1, max=LARGEST_BATCH, help="Frames in one pass of the network.")] = 1,
    target: Annotated[str, typer.Option(help="auto, cpu, gpu, gpu:1, or architectures such as sm86,sm89.")] = "auto",
    plugins: Annotated[Path | None, typer.Option(help="A library from `soccer-trt plugins`.")] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="The file to write.")] = None,
) -> None:
    """Build a TensorRT engine or a CPU artefact."""
    precisions = [name for name, chosen in {"fp16": fp16, "fp32": fp32, "int8": int8}.items() if chosen] or ["fp16"]
    if len(precisions) > 1:
        raise SoccerTrtError(f"--{' and --'.join(precisions)} exclude each other. Give one.")
    if int8 and calib is None:
        raise SoccerTrtError("--int8 needs frames. Add --calib with a dataset, a folder or a video of match footage.")
    if calib_method not in CALIB_METHODS:
        raise SoccerTrtError(f"--calib-method {calib_method}: expected one of {', '.join(CALIB_METHODS)}.")
    for option, path in {"calib": calib, "plugins": plugins}.items():
        if path is not None and not path.exists():
            raise SoccerTrtError(f"--{option} {path}: no such file or folder. Check the path.")
    options = BuildOptions(precisions[0], parse_size(size) if size else None, batch, calib, plugins, calib_method, gate)
    resolved = resolve_target(target)
    say(f"Target: {resolved}")

    from soccer_trt.builder.build import build, default_output

    output = output or default_output(model, options.precision, resolved)
    build(resolve_model(model), output, resolved, options, say)
    print(output)
