"""Everything but the sources that decides what the results are."""

from dataclasses import dataclass

from soccer_trt.archive.formats import Format


@dataclass(frozen=True)
class Settings:
    model_sha256: str
    arithmetic: str
    conf: dict[str, float]
    format: Format

    def describe(self) -> dict[str, str]:
        return {
            "the model with SHA-256": self.model_sha256[:16],
            "the runtime": self.arithmetic,
            "--conf": ",".join(f"{name}={value}" for name, value in self.conf.items()),
            "--format": self.format,
        }

    def difference_from(self, other: "Settings") -> str:
        pairs = zip(self.describe().items(), other.describe().values(), strict=True)
        return " and ".join(f"{label} {ours} (now {theirs})" for (label, ours), theirs in pairs if ours != theirs)
