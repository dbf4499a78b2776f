"""soccer-trt export"""

from pathlib import Path
from typing import Annotated

import typer

from soccer_trt.cli.extras import require_torch
from soccer_trt.collector import collector_paused
from soccer_trt.files import refuse_overwriting
from soccer_trt.sizes import parse_size


def export(
    weights: Annotated[Path, typer.Argument(help="An Ultralytics .pt, our .safetensors, or a bundled name.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The ONNX file to write.")],
    size: Annotated[str, typer.Option(metavar="HxW", help="Input size; each side a multiple of 32.")] = "384x640",
) -> None:
    """Convert trained weights to ONNX."""
    height, width = parse_size(size)
    refuse_overwriting(output, [weights])
    require_torch("export")

    with collector_paused():  # For the imports too.
        from soccer_trt.models import load_weights

        model = load_weights(weights)
        typer.echo(f"Exporting {model.architecture} at {height}x{width}, {len(model.names)} classes", err=True)

        from soccer_trt.export import export_onnx

        export_onnx(model, output, (height, width))
    typer.echo(output)
