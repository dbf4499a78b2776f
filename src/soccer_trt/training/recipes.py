"""The settings of a training run, and the presets."""

from dataclasses import dataclass, replace

from soccer_trt.errors import SoccerTrtError

BOX_LOSSES = ("inner-shape", "ciou")
_FINE_TUNING_RATE = 0.002
_FEWEST_PIXELS = 2 * 32 * 32


@dataclass(frozen=True)
class Recipe:
    size: tuple[int, int] = (384, 640)  # The input that the model will run at. It sets the scale of the objects.
    crop: tuple[int, int] = (192, 384)
    batch: int = 8
    epochs: int = 300  # An epoch is one crop for each training frame. 0 leaves the end to `minutes`.
    minutes: float | None = None  # The run ends at whichever comes first.
    seed: int = 0

    optimiser: str = "muon"
    rate: float = 0.008
    momentum: float = 0.9
    weight_decay: float = 0.1
    warm_up: float = 0.01  # As a share of the run.
    whole_frames: float = 0.15  # The closing share of the run: on inputs of `size`, with batch norm fixed.

    box_loss: str = "inner-shape"
    inner_ratio: float = 0.7
    shape_scale: float = 0.0
    class_gain: float = 1.0

    tile_heights: tuple[float, float] = (0.2, 0.8)  # As shares of the crop's.
    focus: float = 0.8  # The share of tiles that are cut round an object.
    zoom: tuple[float, float] = (0.75, 1.8)
    colour: float = 1.0  # The strength of changes to light and colour.
    recolour_kits: float = 0.5  # The share of tiles.
    pasted_balls: float = 0.5  # For each tile.

    def __post_init__(self) -> None:
        limits = {"minutes": (0, 100_000), "rate": (0, 1), "inner_ratio": (0, 2)}
        for name, (above, most) in limits.items():
            if (value := getattr(self, name)) is not None and not above < value <= most:
                raise SoccerTrtError(f"--{name.replace('_', '-')} {value}: expected over {above}, and at most {most}.")
        if not 0 <= self.shape_scale <= 4:
            raise SoccerTrtError(f"--shape-scale {self.shape_scale}: expected 0 to 4.")
        if not 0 <= self.whole_frames <= 0.9:  # Batch norm needs the rest to learn its statistics.
            raise SoccerTrtError(f"--whole-frames {self.whole_frames}: expected 0 to 0.9.")
        if self.box_loss not in BOX_LOSSES:
            raise SoccerTrtError(f"--box-loss {self.box_loss}: expected {' or '.join(BOX_LOSSES)}.")
        if self.batch * self.crop[0] * self.crop[1] < _FEWEST_PIXELS:
            raise SoccerTrtError("A step has too few pixels for batch norm. Raise --batch or --crop.")
        if self.epochs < 1 and self.minutes is None:
            raise SoccerTrtError("A run needs an end. Give --epochs or --minutes.")


_WCC_PAPER = Recipe(
    size=(640, 640),
    crop=(640, 640),
    batch=16,
    optimiser="sgd",
    rate=0.01,
    momentum=0.937,
    weight_decay=0.0005,
    whole_frames=0.0,
    class_gain=0.5,
    tile_heights=(0.5, 0.5),
    focus=0.0,
    zoom=(0.5, 1.5),
    recolour_kits=0.0,
    pasted_balls=0.0,
)

RECIPES = {
    "soccer": Recipe(),
    "wcc-paper": _WCC_PAPER,
    "football-paper": replace(
        _WCC_PAPER, momentum=0.9, warm_up=0.0, box_loss="ciou", tile_heights=(1.0, 1.0), colour=0.0
    ),
}


def preset(name: str, architecture: str, fine_tuning: bool = False) -> Recipe:
    """`soccer` takes the box loss of the paper that the architecture comes from, and fine-tunes at a lower rate."""
    if name != "soccer":
        return RECIPES[name]
    recipe = replace(RECIPES[name], rate=_FINE_TUNING_RATE) if fine_tuning else RECIPES[name]
    from_football_paper = architecture == "football-yolo" or "ghost" in architecture
    return replace(recipe, box_loss="ciou") if from_football_paper else recipe
