"""Times soccer-trt beside its peers.

python bench.py MODEL.onnx [OPTIONS]    one model's whole call, beside Ultralytics'
python bench.py NAME [OPTIONS]          the benchmark in benchmarks/NAME.py; each has its own --help
"""

import importlib
import sys
from pathlib import Path

from soccer_trt import SoccerTrtError


def main() -> None:
    files = sorted(Path(__file__).with_name("benchmarks").glob("*.py"))
    names = [file.stem for file in files if "\ndef main(" in file.read_text()]
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(f"{__doc__}\nNames: {', '.join(names)}")
        return
    name = sys.argv.pop(1) if sys.argv[1] in names else "latency"
    sys.argv[0] = f"bench.py {name}"
    try:
        importlib.import_module(f"benchmarks.{name}").main()
    except SoccerTrtError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
