"""The published and the measured figures, side by side."""

from collections.abc import Iterator

from soccer_trt.benchmark.tables import Result, Rows, describe_clocks, describe_host_line, figure

_SCORES = {"P": "precision", "R": "recall", "mAP50": "map50", "mAP50-95": "map50_95"}


def paper_tables(result: Result) -> Iterator[tuple[str, Rows]]:
    """Each table with its heading."""
    networks = result["networks"]
    measured_on = f"{result['device']}, {result['runtime']}; PyTorch {result['pytorch']}"
    for table in result["tables"]:
        yield (
            f"{table['title']}\nPublished (left): {table['hardware']}. Measured (right): {measured_on}",
            _speed_rows(table, networks),
        )
        if len(rows := _accuracy_rows(table, networks)) > 1:
            yield f"Accuracy. Published (left): the paper's dataset. Measured (right): {result['data']}", rows


def paper_notes(result: Result) -> list[str]:
    networks = result["networks"].values()
    runs = next(iter(networks))["runs"]
    notes = [
        "Times are median ImgLatency in ms, then FPS, at {}x{} and batch 1,".format(*result["input_size"])
        + f" over {runs['PyTorch']['calls']} calls.",
        f"Source: {result['source']}",
        "PyTorch is eager FP32, between our letterbox and NMS. The papers state no precision or batch.",
        "M counts parameters as each paper does: WCC-YOLO's is 2^20 with batch norms folded, Football-YOLO's 10^6.",
        "INT8 is built without the accuracy gate, and calibrated on "
        + (f"{result['calib']} for trained weights." if result["calib"] else "the timed frames."),
    ]
    if any(network["weights"] == "untrained" for network in networks):
        notes.append("Untrained weights are random. Each frame's threshold lets as many cells reach NMS as in a match.")
    if result["on_gpu"]:
        notes.append(f"GPU clocks: {describe_clocks(result['gpu_clocks'])}")
    else:
        notes.append("The measured times are a CPU's. They neither reproduce nor test the papers' GPU times.")
        if list(runs) == ["PyTorch", "fp32", "int8"]:
            notes.append("This CPU has no 16-bit type, so --fp16 is the fp32 engine.")
    return [*notes, f"Host: {describe_host_line(result)}"]


def _speed_rows(table: Result, networks: Result) -> Rows:
    back_ends = list(networks[table["rows"][0]["architecture"]]["runs"])
    rows = [["", "M", "GFLOPs", "ms (FPS)", "|", "weights", "M", "GFLOPs", "boxes", *back_ends]]
    for row in table["rows"]:
        network, latency = networks[row["architecture"]], row["latency_ms"]
        published = [figure(row["parameters"], 2), figure(row["gflops"], 1), _speed(latency, latency and 1e3 / latency)]
        parameters = network["folded_parameters" if table["folded"] else "parameters"] / table["million"]
        size = [figure(parameters, 2), figure(network["gflops"], 1)]
        boxes = figure(network["runs"]["fp32"]["boxes_per_frame"], 0)
        speeds = [_speed(run["latency_ms"]["p50"], run["fps"]) for run in network["runs"].values()]
        rows.append([row["label"], *published, "|", network["weights"], *size, boxes, *speeds])
    return rows


def _accuracy_rows(table: Result, networks: Result) -> Rows:
    rows = [["", *_SCORES, "|", "weights", "run in", *_SCORES]]
    for row in table["rows"]:
        network = networks[row["architecture"]]
        left = [row["label"], *(figure(row[key], 3) for key in _SCORES.values())]
        for name, run in network["runs"].items():
            if "accuracy" in run:
                scores = [figure(run["accuracy"][key], 3) for key in _SCORES.values()]
                rows.append([*left, "|", network["weights"], name, *scores])
                left = [""] * len(left)
    return rows


def _speed(milliseconds: float | None, fps: float | None) -> str:
    if milliseconds is None or fps is None:
        return "-"
    return f"{milliseconds:.{2 if milliseconds < 2 else 1}f} ({fps:.{1 if fps < 50 else 0}f})"
