"""The examples in the manual. One with a comment that says what it `needs` is checked, but not run."""

import re
import shlex
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@dataclass(frozen=True)
class Example:
    text: str
    # None for Python.
    arguments: list[str] | None = None

    @property
    def can_run(self):
        return not re.search(r"#.*\bneeds\b", self.text)


def examples(page):
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "python":
            yield Example(block)
        elif language in ("sh", "bash", "shell", "console"):
            for line in block.replace("\\\n", " ").splitlines():
                if "soccer-trt" in (words := shlex.split(line, comments=True)):
                    after = words[words.index("soccer-trt") + 1 :]
                    yield Example(line, list(takewhile(lambda word: not re.match(r"[|&;]|\d?>", word), after)))
