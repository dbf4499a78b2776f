"""An input file, and how to tell whether it has changed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from soccer_trt.errors import DataError


@dataclass(frozen=True)
class Source:
    """While its size and times stay the same, a file is taken to be unchanged. Otherwise its hash decides."""

    name: str  # As the records give it.
    location: str
    size: int
    modified_ns: int
    changed_ns: int  # Copying over a file can keep its size and modification time, but not this.
    sha256: str = ""

    @classmethod
    def of(cls, file: Path) -> "Source":
        # A link keeps its own name, whose suffix tells an image from a video.
        location = file.parent.resolve() / file.name
        with _reading(file):
            status = location.stat()
        return cls(str(file), str(location), status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def path(self) -> Path:
        return Path(self.location)

    def is_untouched_since(self, earlier: "Source") -> bool:
        return replace(self, name=earlier.name, sha256=earlier.sha256) == earlier

    def hashed(self) -> "Source":
        with self.steady(), _reading(self.path), self.path.open("rb") as file:
            return replace(self, sha256=hashlib.file_digest(file, "sha256").hexdigest())

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Raises unless this machine sees the same file before and after the block."""
        self._check()
        yield
        self._check()

    def _check(self) -> None:
        with _reading(self.path):
            status = self.path.stat()
        # Whole seconds, since two mounts of one share may differ in precision.
        if (status.st_size, status.st_mtime_ns // 10**9) != (self.size, self.modified_ns // 10**9):
            raise DataError(
                f"{self.path}: changed during the run, or is another file on a worker's machine. "
                "Run again once it is whole, and the same everywhere."
            )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"{path}: cannot be read ({error.strerror}). Check that every worker's machine has it at this path."
        ) from error
