"""Writes detections as JSONL or CSV."""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from soccer_trt.engine.detections import Detections
from soccer_trt.errors import SoccerTrtError
from soccer_trt.files import atomic_path, check_writable
from soccer_trt.media.sources import SourceFrame

Record: TypeAlias = dict[str, Any]
Writer: TypeAlias = Callable[[Record], None]

_FRAME_COLUMNS = ("source", "frame", "time", "width", "height")
_LIVE_COLUMNS = ("received", "dropped", "gap")
_BOX_COLUMNS = ("class_id", "class_name", "confidence")


def frame_record(frame: SourceFrame, found: Detections) -> Record:
    boxes, scores = found.xyxy.astype(float).round(2).tolist(), found.confidence.astype(float).round(5).tolist()
    return {
        "source": str(frame.source),
        "frame": frame.index,
        "time": frame.time,
        "width": frame.width,
        "height": frame.height,
        "detections": [
            {"class_id": class_id, "class_name": found.classes[class_id], "confidence": score, "xyxy": box}
            for class_id, score, box in zip(found.class_id.tolist(), scores, boxes, strict=True)
        ],
    }


@contextmanager
def open_results(path: Path | None, live: bool = False) -> Iterator[Writer]:
    """JSONL on stdout, or a file that appears when the block ends. A `live` one grows from its first record on."""
    if path is None:
        yield jsonl_writer(sys.stdout)
        return
    if (suffix := path.suffix.lower()) not in (".jsonl", ".csv"):
        raise SoccerTrtError(f"{path}: the suffix must be .jsonl or .csv. Leave out -o to print JSONL.")
    with ExitStack() as stack:
        written = path if live else stack.enter_context(atomic_path(path))

        @cache
        def writer() -> Writer:
            stream = stack.enter_context(written.open("w", encoding="utf-8", errors="backslashreplace", newline=""))
            return jsonl_writer(stream) if suffix == ".jsonl" else _csv_writer(stream, _LIVE_COLUMNS if live else ())

        if live:
            check_writable(path)
        yield lambda record: writer()(record)


def jsonl_writer(stream: TextIO) -> Writer:
    def write(record: Record) -> None:
        stream.write(json.dumps(record) + "\n")
        stream.flush()

    return write


def _csv_writer(stream: TextIO, last_columns: tuple[str, ...]) -> Writer:
    table = csv.writer(stream)
    table.writerow([*_FRAME_COLUMNS, *_BOX_COLUMNS, "x1", "y1", "x2", "y2", *last_columns])

    def write(record: Record) -> None:
        for box in record["detections"]:
            cells = [*(record[name] for name in _FRAME_COLUMNS), *(box[name] for name in _BOX_COLUMNS), *box["xyxy"]]
            table.writerow(map(_as_text, [*cells, *map(record.get, last_columns)]))
        stream.flush()

    return write


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name such as `=cmd.jpg` as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else cell
