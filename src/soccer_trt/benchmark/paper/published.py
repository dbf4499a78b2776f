"""The figures that the papers give."""

from dataclasses import dataclass

INPUT_SIZE = (640, 640)


@dataclass(frozen=True)
class Row:
    label: str
    architecture: str
    precision: float
    recall: float
    map50: float
    map50_95: float | None
    parameters: float | None
    gflops: float
    latency_ms: float | None = None


@dataclass(frozen=True)
class Table:
    title: str
    hardware: str
    classes: int
    # How the paper counts parameters: what its "M" stands for, and whether batch norms are folded first.
    million: int
    folded: bool
    rows: tuple[Row, ...]


def _wcc_table(number: int, *rows: Row) -> Table:
    return Table(f"WCC-YOLO, Table {number}", "RTX 3090, PyTorch 1.13", 3, 2**20, True, rows)


TABLES = (
    _wcc_table(
        1,
        Row("YOLO11n", "yolo11n", 0.848, 0.773, 0.822, 0.533, 2.46, 6.3, 2.0),
        Row("WCC-YOLO", "wcc-yolo", 0.886, 0.842, 0.875, 0.560, 2.44, 10.5, 2.3),
    ),
    _wcc_table(
        4,
        Row("YOLO11n", "yolo11n", 0.848, 0.773, 0.822, 0.533, 2.46, 6.3, 2.2),
        Row("+P2", "yolo11n-p2", 0.874, 0.840, 0.867, 0.549, 2.54, 10.2, 2.3),
        Row("+WTConv", "yolo11n-wtconv", 0.865, 0.789, 0.844, 0.542, 2.36, 6.2, 2.2),
        Row("+P2 +WTConv", "yolo11n-p2-wtconv", 0.852, 0.835, 0.869, 0.555, 2.43, 10.0, 2.3),
        Row("+P2 +WTConv +CPCA", "wcc-yolo", 0.881, 0.847, 0.878, 0.558, 2.44, 10.5, 2.3),
        # It differs from the row above only in its training loss.
        Row("WCC-YOLO", "wcc-yolo", 0.886, 0.835, 0.875, 0.560, 2.44, 10.5, 2.3),
    ),
    # The parameters are from that paper's Table 1, and the 92 FPS from its text. Its one "mAP" is taken as mAP50.
    Table(
        "Football-YOLO, Table 2",
        "RTX 4090, PyTorch 2.1",
        1,
        10**6,
        False,
        (
            Row("YOLO11n", "yolo11n", 0.776, 0.564, 0.642, None, 2.6, 6.6),
            Row("+GhostNetV2", "yolo11n-ghost", 0.769, 0.563, 0.639, None, None, 4.3),
            Row("+GhostNetV2 +DcC3k2", "yolo11n-ghost-dc", 0.793, 0.573, 0.664, None, None, 4.7),
            Row("Football-YOLO", "football-yolo", 0.809, 0.581, 0.676, None, 2.4, 4.8, 1e3 / 92),
        ),
    ),
)
