"""soccer-trt train"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from soccer_trt.cli.extras import require_torch
from soccer_trt.cli.terminal import say, with_progress
from soccer_trt.errors import SoccerTrtError
from soccer_trt.files import refuse_overwriting
from soccer_trt.sizes import parse_size
from soccer_trt.training.recipes import BOX_LOSSES, RECIPES, preset


def train(
    architecture: Annotated[str, typer.Argument(help="wcc-yolo, football-yolo, yolo11n or a paper's ablation.")],
    data: Annotated[list[Path], typer.Option(help="A dataset. Repeat it to add one that labels fewer classes.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .safetensors file to write.")],
    weights: Annotated[Path | None, typer.Option(help="Weights to fine-tune, or a bundled model's name.")] = None,
    recipe: Annotated[str, typer.Option(help=f"The preset: {', '.join(RECIPES)}.")] = "soccer",
    epochs: Annotated[int | None, typer.Option(min=1, max=1_000_000, help="Else 300, or --minutes.")] = None,
    minutes: Annotated[float | None, typer.Option(help="A time budget; the schedule stretches to fit it.")] = None,
    hold_out: Annotated[list[str] | None, typer.Option(help="File names to score and not train on: 'm7_*'.")] = None,
    size: Annotated[str | None, typer.Option(metavar="HxW", help="The input size that the model is for.")] = None,
    crop: Annotated[str | None, typer.Option(metavar="HxW", help="The size of a training crop.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, max=1024, help="Crops in a step.")] = None,
    rate: Annotated[float | None, typer.Option(help="The highest learning rate.")] = None,
    whole_frames: Annotated[float | None, typer.Option(help="The closing share of the run on whole frames.")] = None,
    box_loss: Annotated[str | None, typer.Option(help=f"{' or '.join(BOX_LOSSES)}.")] = None,
    inner_ratio: Annotated[float | None, typer.Option(help="InnerShape-IoU's ratio; else 0.7.")] = None,
    shape_scale: Annotated[float | None, typer.Option(help="InnerShape-IoU's scale; else 0.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    target: Annotated[str, typer.Option(help="auto, cpu, gpu or gpu:1.")] = "auto",
    bf16: Annotated[bool | None, typer.Option("--bf16/--fp32", help="Else bf16 on a GPU that has it.")] = None,
) -> None:
    """Train a detector. After a kill, the same command resumes."""
    if recipe not in RECIPES:
        raise SoccerTrtError(f"--recipe {recipe}: expected one of {', '.join(RECIPES)}.")
    if output.suffix.lower() != ".safetensors":
        raise SoccerTrtError(f"{output}: weights are written as safetensors. End the name in .safetensors.")
    refuse_overwriting(output, [weights] if weights else [])
    given: dict[str, Any] = {
        "epochs": epochs or (None if minutes is None else 0),
        "minutes": minutes,
        "size": None if size is None else parse_size(size),
        "crop": None if crop is None else parse_size(crop, "--crop"),
        "batch": batch,
        "rate": rate,
        "whole_frames": whole_frames,
        "box_loss": box_loss,
        "inner_ratio": inner_ratio,
        "shape_scale": shape_scale,
        "seed": seed,
    }
    chosen = preset(recipe, architecture, fine_tuning=weights is not None)
    settings = replace(chosen, **{k: v for k, v in given.items() if v is not None})
    require_torch("train")

    from soccer_trt.training.machine import choose_device, has_bf16, tune_process
    from soccer_trt.training.run import Run

    tune_process()
    device = choose_device(target)
    bf16 = has_bf16(device) if bf16 is None else bf16
    run = Run(
        architecture,
        data,
        output,
        settings,
        weights=weights,
        hold_out=hold_out or (),
        device=device,
        bf16=bf16,
        say=say,
    )
    run.finish(partial(with_progress, label="Training"))
    say(f"Curves: {run.curve}")
    print(output)
