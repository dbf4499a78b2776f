"""A whole training run: its schedule, reports, checkpoints and result."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from soccer_trt.files import check_writable
from soccer_trt.models import save_weights
from soccer_trt.training.batches import Batch, Batches, on_whole_frames
from soccer_trt.training.checkpoint import load_checkpoint, save_checkpoint
from soccer_trt.training.curve import Curves, plot_curves
from soccer_trt.training.footage import Footage
from soccer_trt.training.learner import Learner
from soccer_trt.training.loss import TERMS
from soccer_trt.training.recipes import Recipe
from soccer_trt.training.scoring import score
from soccer_trt.training.starting import starting_model

REPORTS = 20
SECONDS_BETWEEN_CHECKPOINTS = 60.0
_SHARE_FOR_SCORING = 0.05
_MOST_LOADERS = 12


@dataclass
class _Record:
    seconds: float = 0.0
    losses: list[list[float]] = field(default_factory=list)  # Since the last report.
    reported_progress: float = 0.0
    curves: Curves = field(default_factory=dict)
    best_score: float = -1.0
    best_step: int = 0
    best_weights: dict[str, torch.Tensor] | None = None


class Run:
    """Checks everything, and takes up the checkpoint beside `output` if there is one.

    >>> Run("wcc-yolo", [Path("data.yaml")], Path("best.safetensors"), Recipe(minutes=60)).finish()
    """

    def __init__(
        self,
        architecture: str,
        data: Sequence[Path],
        output: Path,
        recipe: Recipe,
        *,
        weights: Path | None = None,
        hold_out: Sequence[str] = (),
        device: str = "cpu",
        bf16: bool = False,
        say: Callable[[str], None] = print,
    ) -> None:
        self._output, self._recipe, self._device, self._say = output, recipe, torch.device(device), say
        check_writable(output)
        self.checkpoint, self.curve = (output.with_name(f"{output.name}.{end}") for end in ("checkpoint", "png"))
        self._footage = footage = Footage(data, hold_out, recipe.size)
        model = starting_model(architecture, footage.classes, weights, recipe.seed)
        self._learner = Learner(model, recipe, self._device, bf16, fine_tuning=weights is not None)
        self._record, self._next_scoring = _Record(), 0.0
        self._settings = {"architecture": architecture, "weights": weights and weights.name, **asdict(recipe)}
        self._settings["data"] = footage.fingerprint()
        if self.checkpoint.exists():
            state = load_checkpoint(self.checkpoint, self._settings)
            self._learner.load_state_dict(state["learner"])
            self._record = _Record(**state["record"])
            say(f"Resuming from step {self._learner.steps} of {self.checkpoint}")
        footage.check_images()
        say(f"Training {architecture} on {device}: {len(footage.samples)} frames of {', '.join(footage.classes)}")

    @property
    def progress(self) -> float:
        recipe = self._recipe
        steps = math.ceil(recipe.epochs * len(self._footage.samples) / recipe.batch) if recipe.epochs else math.inf
        return min(1.0, max(self._learner.steps / steps, self._record.seconds / 60 / (recipe.minutes or math.inf)))

    def finish(self, track: Callable[[range], Iterable[int]] = iter) -> None:
        """`track` wraps the percentages as they pass, for a progress bar."""
        learner, record, batches = self._learner, self._record, self._batches()
        saved, started = time.monotonic(), time.monotonic() - record.seconds
        for percent in track(range(1, 101)):
            while self.progress < percent / 100:
                record.losses.append(learner.step(next(batches), self.progress))
                record.seconds = time.monotonic() - started
                if int(self.progress * REPORTS) > int(record.reported_progress * REPORTS):
                    self._report()
                if time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                    state = {"learner": learner.state_dict(), "record": vars(record)}
                    save_checkpoint(self.checkpoint, self._settings, state)
                    saved = time.monotonic()
        if record.best_weights is not None:
            learner.average.model.load_state_dict(record.best_weights)
            self._say(f"Keeping step {record.best_step}, the best on the held-out frames")
        save_weights(learner.average.model, self._output)
        self.checkpoint.unlink(missing_ok=True)

    def _batches(self) -> Iterator[Batch]:
        on_gpu = self._device.type != "cpu"
        loaders = min(_MOST_LOADERS, (os.cpu_count() or 1) - 1) if on_gpu else 0
        phases = (self._recipe, 1 - self._recipe.whole_frames), (on_whole_frames(self._recipe), 1.0)
        for closing, (recipe, end) in enumerate(phases):
            if self.progress < end:
                self._learner.fix_batch_norm(bool(closing))
                steps = count(self._learner.steps)
                loader = DataLoader(Batches(self._footage, recipe), None, None, steps, None, loaders, pin_memory=on_gpu)
                for batch in loader:
                    yield batch
                    if self.progress >= end:
                        break

    def _report(self) -> None:
        record, step = self._record, self._learner.steps
        panels = {"Loss": dict(zip(TERMS, np.mean(record.losses, 0).tolist(), strict=True))}
        if self._footage.held_out.samples and (self.progress == 1 or time.monotonic() >= self._next_scoring):
            panels["Held-out AP50"] = self._score()
        record.losses, record.reported_progress = [], self.progress
        line = f"{self.progress:4.0%}, step {step}, {record.seconds / 60:.1f} min"
        for title, values in panels.items():
            line += f". {title}: " + ", ".join(f"{name} {value:.3f}" for name, value in values.items())
            for name, value in values.items():
                record.curves.setdefault(title, {}).setdefault(name, []).append((step, value))
        self._say(line)
        plot_curves(self.curve, record.curves)

    def _score(self) -> dict[str, float]:
        model, record, began = self._learner.average.model, self._record, time.monotonic()
        scores = score(model, self._footage.held_out, self._recipe.size)
        self._next_scoring = began + (time.monotonic() - began) / _SHARE_FOR_SCORING
        if (fitness := scores["map50"] + scores["map50_95"]) >= record.best_score:
            record.best_score, record.best_step = fitness, self._learner.steps
            record.best_weights = {key: tensor.clone() for key, tensor in model.state_dict().items()}
        return {**{name: row["ap50"] for name, row in scores["classes"].items()}, "all classes": scores["map50"]}
