"""Artefacts on disk: an ONNX file with its manifest inside, or a TensorRT plan with its manifest beside it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from soccer_trt.engine.manifest import Manifest
from soccer_trt.errors import ArtefactError, ModelError
from soccer_trt.files import atomic_path, write_atomically

LARGEST_MODEL_BYTES = 2**31 - 1
MANIFEST_KEY = b"soccer_trt.manifest"

# Field numbers in onnx.proto. Loading an artefact must not import onnx, so its top level is read here.
_GRAPH, _METADATA, _KEY, _VALUE = 7, 14, 1, 2
_PLAN_SUFFIXES = (".engine", ".plan", ".trt")


@dataclass(frozen=True)
class Artefact:
    path: Path
    manifest: Manifest
    data: bytes


def read_model_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_MODEL_BYTES:
            raise ModelError(f"{path}: is over the 2 GB limit for a model. Check that this is the file you meant.")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"{path}: cannot be read ({error.strerror}). Give the path of an ONNX file or a built artefact."
        ) from error


def read_artefact(path: Path) -> Artefact | None:
    """Read and verify a built artefact. None means that the file is not one."""
    return parse_artefact(path, read_model_bytes(path))


def parse_artefact(path: Path, data: bytes) -> Artefact | None:
    if (stored := _embedded_manifest(data)) is not None:
        manifest, found = Manifest.from_json(stored, path), _graph_hash(data)
    elif sidecar(path).is_file() and (path.suffix != ".onnx" or not _graph(data)):
        manifest = Manifest.from_json(read_model_bytes(sidecar(path)), sidecar(path))
        found = hashlib.sha256(data).hexdigest()
    elif path.suffix.lower() in _PLAN_SUFFIXES and not _graph(data):
        raise ArtefactError(
            f"{path}: its manifest {sidecar(path).name} is not beside it. Copy both files together, "
            "or rebuild with `soccer-trt build MODEL.onnx`."
        )
    else:
        return None
    if found != manifest.sha256:
        raise ArtefactError(
            f"{path}: is damaged or was changed: its manifest expects SHA-256 {manifest.sha256[:16]}, "
            f"but the file has {found[:16]}. Rebuild it: {manifest.rebuild_command(path)}"
        )
    return Artefact(path, manifest, data)


def write_onnx_artefact(path: Path, model: bytes, manifest: Manifest) -> Manifest:
    manifest = replace(manifest, sha256=_graph_hash(model))
    entry = _encode(_KEY, MANIFEST_KEY) + _encode(_VALUE, manifest.to_json().encode())
    # Protobuf fields may come in any order. In front, the manifest survives a truncated copy to explain it.
    write_atomically(path, _encode(_METADATA, entry) + model)
    return manifest


def write_plan_artefact(path: Path, plan: bytes, manifest: Manifest) -> Manifest:
    manifest = replace(manifest, sha256=hashlib.sha256(plan).hexdigest())
    with atomic_path(sidecar(path)) as new_manifest, atomic_path(path) as new_plan:
        new_manifest.write_bytes(manifest.to_json().encode())
        new_plan.write_bytes(plan)
    return manifest


def sidecar(plan: Path) -> Path:
    return plan.with_name(plan.name + ".json")


def _embedded_manifest(data: bytes) -> bytes | None:
    for number, content in _fields(memoryview(data)):
        if number == _METADATA and (entry := dict(_fields(content))).get(_KEY) == memoryview(MANIFEST_KEY):
            return bytes(entry.get(_VALUE, b""))
    return None


def _graph(data: bytes) -> memoryview:
    return dict(_fields(memoryview(data))).get(_GRAPH, memoryview(b""))


def _graph_hash(data: bytes) -> str:
    return hashlib.sha256(_graph(data)).hexdigest()


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The length-delimited fields of a protobuf message, up to the first thing that ONNX would not write."""
    position = 0
    for _ in range(10_000):
        tag, position = _varint(message, position)
        size, position = _varint(message, position)
        if tag < 8 or tag & 7 not in (0, 2):
            return
        if tag & 7 == 2:
            yield tag >> 3, message[position : position + size]
            position += size


def _varint(message: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[position : position + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, position + index + 1
    return 0, len(message)


def _encode(number: int, content: bytes) -> bytes:
    header, size = bytearray([number << 3 | 2]), len(content)
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size]) + content
