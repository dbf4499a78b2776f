"""soccer-trt eval"""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from soccer_trt.bundled import DEFAULT_MODEL
from soccer_trt.cli.options import (
    ConfOption,
    JsonOption,
    ModelArgument,
    PluginsOption,
    RuntimeOption,
    TargetOption,
    open_engine,
    parse_conf,
)
from soccer_trt.cli.terminal import print_table, say, with_progress
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE


def evaluate(
    data: Annotated[Path, typer.Option(help="A YOLO data.yaml, a COCO .json file, or the folder of one.")],
    model: ModelArgument = DEFAULT_MODEL,
    split: Annotated[str, typer.Option(help="The split to score.")] = "val",
    conf: ConfOption = str(DEFAULT_CONFIDENCE),
    as_json: JsonOption = False,
    target: TargetOption = "auto",
    runtime: RuntimeOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Measure AP, and precision and recall at the live threshold."""
    from soccer_trt.evaluation.datasets import read_dataset
    from soccer_trt.evaluation.evaluate import evaluate

    dataset = read_dataset(data, split)
    with open_engine(model, target, runtime, plugins) as engine:
        track = partial(with_progress, label="Scoring")
        scores = evaluate(engine.detect, engine.classes, dataset, parse_conf(conf, engine), track)
    if scores["not_in_model"]:
        say(f"Not scored, since the model has no such class: {', '.join(scores['not_in_model'])}")
    if as_json:
        print(json.dumps({**scores, "precision": engine.precision, "device": engine.device}, indent=1))
        return
    rows = [["class", "instances", "AP50", "AP50-95", "conf", "precision", "recall"]]
    for name, row in scores["classes"].items():
        figures = (row[key] for key in ("ap50", "ap50_95", "conf", "precision", "recall"))
        rows.append([name, str(row["instances"]), *("-" if value is None else f"{value:.3f}" for value in figures)])
    rows.append(
        [f"mean, {scores['images']} images", "", f"{scores['map50']:.3f}", f"{scores['map50_95']:.3f}", "", "", ""]
    )
    print_table(rows)
