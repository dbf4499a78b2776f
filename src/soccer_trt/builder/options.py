"""What a build is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

LARGEST_BATCH = 64
PRECISIONS = ("fp32", "fp16", "int8")
CALIB_METHODS = ("minmax", "percentile", "entropy")

Report: TypeAlias = Callable[[str], None]


def silent(message: str) -> None:
    """The report of a build that a library caller started."""


@dataclass(frozen=True)
class BuildOptions:
    precision: str = "fp16"
    size: tuple[int, int] | None = None
    batch: int = 1
    calib: Path | None = None
    plugins: Path | None = None
    calib_method: str = CALIB_METHODS[0]
    gate: bool = True

    def arguments(self) -> list[str]:
        """The command-line arguments that ask for the same build."""
        arguments = [f"--{self.precision}"]
        if self.size:
            arguments += ["--size", f"{self.size[0]}x{self.size[1]}"]
        if self.batch != 1:
            arguments += ["--batch", str(self.batch)]
        if self.calib:
            arguments += ["--calib", self.calib.name]
        if self.calib_method != CALIB_METHODS[0]:
            arguments += ["--calib-method", self.calib_method]
        if not self.gate:
            arguments += ["--no-gate"]
        if self.plugins:
            arguments += ["--plugins", self.plugins.name]
        return arguments
