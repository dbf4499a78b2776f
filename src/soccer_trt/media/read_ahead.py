"""Decodes on other threads, so that reading overlaps detection."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DECODERS = 8


def read_ahead(items: Iterable[Item], depth: int = 3) -> Iterator[Item]:
    """The same items in the same order, with at most `depth` waiting. None must not be an item."""
    source = iter(items)
    with ThreadPoolExecutor(1) as reader:
        waiting = deque(reader.submit(next, source, None) for _ in range(depth))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(reader.submit(next, source, None))
            yield item


def map_ahead(decode: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, with a few items being decoded at once."""
    source, threads = iter(items), min(os.cpu_count() or 1, _MOST_DECODERS)
    with ThreadPoolExecutor(threads) as decoders:
        waiting = deque(decoders.submit(decode, item) for item in islice(source, threads))
        while waiting:
            waiting.extend(decoders.submit(decode, item) for item in islice(source, 1))
            yield waiting.popleft().result()
