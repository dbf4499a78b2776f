"""A whole network, built from its architecture."""

from collections.abc import Sequence

from torch import Tensor, nn

from soccer_trt.errors import ModelError
from soccer_trt.models.architectures import ARCHITECTURES
from soccer_trt.models.head import Detect, Logits, cell_grid


class Detector(nn.Module):
    """Takes RGB images [batch, 3, height, width] in 0..1, with sides that are multiples of 32.

    >>> model = Detector("wcc-yolo", ["ball", "player"]).eval()
    >>> model(torch.zeros(1, 3, 384, 640)).shape
    torch.Size([1, 6, 20400])
    """

    def __init__(self, architecture: str, names: Sequence[str]) -> None:
        super().__init__()
        if architecture not in ARCHITECTURES:
            raise ModelError(f"{architecture}: unknown architecture. Choose one of {', '.join(ARCHITECTURES)}.")
        if isinstance(names, str) or not names:
            raise ModelError(f"Expected a list of class names, such as ['ball'], not {names!r}.")
        self.architecture, self.names = architecture, tuple(names)
        self.model = nn.ModuleList()
        self.sources: list[list[int]] = []  # The layers that each layer reads; -1 is the one before it.
        layers = ARCHITECTURES[architecture]
        widths: list[int] = []
        strides: list[int] = []
        width, stride = 3, 1
        for layer in layers:
            inputs = width if layer.skip is None else width + widths[layer.skip]
            width, stride = layer.width or inputs, int(stride * layer.stride)
            self.model.append(layer.block(inputs, width))
            self.sources.append([-1] if layer.skip is None else [-1, layer.skip])
            widths.append(width)
            strides.append(stride)
        levels = [number for number, layer in enumerate(layers) if layer.detected]
        self.model.append(Detect([widths[i] for i in levels], [strides[i] for i in levels], len(names)))
        self.sources.append(levels)

    @property
    def head(self) -> Detect:
        head = self.model[-1]
        assert isinstance(head, Detect)
        return head

    def check_size(self, height: int, width: int) -> None:
        stride = max(self.head.strides)
        if min(height, width) < stride or height % stride or width % stride:
            raise ModelError(f"Input size {height}x{width}: each side must be a multiple of {stride}, such as 384x640.")

    def logits(self, images: Tensor) -> Logits:
        """The head's raw outputs."""
        logits: Logits = self.head(*self.features(images))
        return logits

    def features(self, images: Tensor) -> list[Tensor]:
        """The maps that the head reads, finest first."""
        self.check_size(images.shape[2], images.shape[3])
        reused = {source for sources in self.sources for source in sources}
        maps = {-1: images}
        for number, (block, sources) in enumerate(zip(self.model[:-1], self.sources, strict=False)):
            maps[-1] = block(*(maps[source] for source in sources))
            if number in reused:
                maps[number] = maps[-1]
        return [maps[source] for source in self.sources[-1]]

    def forward(self, images: Tensor) -> Tensor:
        """Decoded boxes and scores, [batch, 4 + classes, cells]."""
        logits = self.logits(images)
        centres, strides = cell_grid(images.shape[2:], self.head.strides)
        return self.head.decode(logits, centres.to(images.device), strides.to(images.device))
