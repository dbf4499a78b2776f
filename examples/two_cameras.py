"""Two UYVY cameras on one model. Files or pipes of raw frames stand in for the capture cards.

ffmpeg -i left.mp4 -s 1920x1080 -pix_fmt uyvy422 -f rawvideo left.uyvy    (and the same for right)
python examples/two_cameras.py left.uyvy right.uyvy
"""

import argparse
import threading
import time
from pathlib import Path

from soccer_trt import Engine, Feed, Frame, Live, LiveEvent

RATE = 25


def capture(device: Path, width: int, height: int, feed: Feed) -> None:
    """Like a capture card, it fills the same buffer for each frame, and waits for no one."""
    buffer = bytearray(2 * width * height)
    try:
        with device.open("rb") as card:
            while card.readinto(buffer) == len(buffer) and not feed.ended:
                feed.put(Frame.uyvy(buffer, width=width, height=height, timestamp=feed.received / RATE))
                time.sleep(1 / RATE)
    finally:
        feed.end()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("left", type=Path)
    parser.add_argument("right", type=Path)
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--model", default="wcc-yolo")
    options = parser.parse_args()

    with Engine(options.model) as engine, Live(engine, conf={"ball": 0.1}) as live:
        feeds = {live.feed("left"): options.left, live.feed("right"): options.right}
        for feed, device in feeds.items():
            threading.Thread(target=capture, args=(device, *options.size, feed)).start()
        for item in live:
            if isinstance(item, LiveEvent):
                print(f"{item.feed}: {item.kind}, {item.detail}")
            else:
                print(f"{item.feed} {item.detections.timestamp:.2f} s: {len(item.detections)} boxes")
    for feed in feeds:
        print(f"{feed.name}: {feed.received} frames, {feed.dropped} dropped")


if __name__ == "__main__":
    main()
