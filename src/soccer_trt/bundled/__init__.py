"""The trained models that ship in the package. Each is a weights file, and its ONNX graph without those weights."""

import hashlib
from pathlib import Path

from soccer_trt.errors import SoccerTrtError
from soccer_trt.files import cache_folder, write_atomically

NAMES = ("wcc-yolo", "football-yolo")
DEFAULT_MODEL = Path(NAMES[0])
FOLDER = Path(__file__).parent


def resolve_weights(path: Path) -> Path:
    """A bundled model's safetensors file, if `path` is its name. Any other path stays as it is."""
    return FOLDER / f"{path}.safetensors" if str(path) in NAMES else path


def resolve_model(path: Path) -> Path:
    """A bundled model's plain ONNX file, made on first use, if `path` is its name. Any other path stays as it is."""
    if str(path) not in NAMES:
        return path
    graph, weights = (FOLDER / f"{path}.graph").read_bytes(), resolve_weights(path).read_bytes()
    whole = cache_folder() / "bundled" / hashlib.sha256(graph + weights).hexdigest()[:32] / path
    if not whole.is_file():
        from soccer_trt.bundled.graphs import with_weights  # Later loads do not pay for importing onnx.

        try:
            write_atomically(whole, with_weights(graph, weights))
        except SoccerTrtError as error:
            raise SoccerTrtError(f"{error} SOCCER_TRT_CACHE names the cache folder.") from error
    return whole
