"""What a segment's file holds: JSONL as `detect` writes it, or the same records as Parquet."""

from typing import Literal, TypeAlias, get_args

Format: TypeAlias = Literal["jsonl", "parquet"]
SUFFIXES = tuple(f".{name}" for name in get_args(Format))


def name_in(file_format: Format, name: str) -> str:
    """Parquet holds only UTF-8, which a file's name need not be."""
    return name.encode(errors="backslashreplace").decode() if file_format == "parquet" else name


def encoded(file_format: Format, jsonl: bytes) -> bytes:
    return _as_parquet(jsonl) if file_format == "parquet" else jsonl


def _as_parquet(jsonl: bytes) -> bytes:
    """A row for each frame, so that empty ones show. The types are stated, so that a segment with no boxes has them."""
    import pyarrow as pa
    from pyarrow import json, parquet

    box = {
        "class_id": pa.int32(),
        "class_name": pa.string(),
        "confidence": pa.float64(),
        "xyxy": pa.list_(pa.float64()),
    }
    frame = {
        "source": pa.string(),
        "frame": pa.int64(),
        "time": pa.float64(),
        "width": pa.int32(),
        "height": pa.int32(),
    }
    schema = pa.schema(frame | {"detections": pa.list_(pa.struct(box))})
    table = json.read_json(
        pa.BufferReader(jsonl), json.ReadOptions(use_threads=False), json.ParseOptions(explicit_schema=schema)
    )
    output = pa.BufferOutputStream()
    parquet.write_table(table, output, compression="zstd")
    return bytes(output.getvalue())
