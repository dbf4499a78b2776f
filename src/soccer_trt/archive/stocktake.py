"""Sorts a run's files into those that the result folder knows, and those that are new or have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from soccer_trt.archive.entry import Entry
from soccer_trt.archive.folder import ResultFolder
from soccer_trt.archive.jobs import hash_source
from soccer_trt.archive.pool import Pool
from soccer_trt.archive.source import Source
from soccer_trt.errors import DataError


@dataclass
class Stock:
    known: dict[Entry, list[Source]] = field(default_factory=lambda: defaultdict(list))
    new: list[Source] = field(default_factory=list)
    unreadable: list[tuple[str, Exception]] = field(default_factory=list)


def take_stock(files: Iterable[Path], folder: ResultFolder, pool: Pool, report: Callable[[str], None]) -> Stock:
    """A file is read only if it was touched, or is in a new place under a known name, as in a moved archive."""
    stock, sources = Stock(), dict[str, Source]()
    for file in files:
        try:
            source = Source.of(file)
            sources.setdefault(source.location, source)
        except DataError as error:
            stock.unreadable.append((str(file), error))

    doubtful = []
    for source in sources.values():
        entry, place = folder.at_location(source) or folder.with_name(source) or (None, 0)
        if entry is None or sources.get(entry.sources[place].location, source) is not source:
            stock.new.append(source)
        elif source.is_untouched_since(entry.sources[place]):
            stock.known[entry].append(entry.sources[place])
        else:
            doubtful.append(((source, entry, place), partial(hash_source, source)))

    refreshed, changed = set[Entry](), dict[Entry, Source]()
    for (source, entry, place), hashed in pool.in_order(doubtful, ahead=4 * pool.size):
        earlier = entry.sources[place]
        if isinstance(hashed, Exception):
            stock.unreadable.append((source.name, hashed))
        elif hashed.sha256 == earlier.sha256:
            entry.sources[place] = replace(hashed, name=earlier.name)
            stock.known[entry].append(entry.sources[place])
            refreshed.add(entry)
        elif source.location == earlier.location:
            changed[entry] = source
        else:
            stock.new.append(source)

    for entry in refreshed:
        entry.save()
    for entry, source in changed.items():
        stock.known.pop(entry, None)
        aside = folder.set_aside(entry)
        report(f"{source.name}: has changed, so it starts again." + (f" Its old results: {aside}" if aside else ""))
        for member in entry.sources:  # The other stills of a group lose their results with it.
            with suppress(DataError):
                stock.new.append(replace(Source.of(member.path), name=member.name))
    stock.new = folder.named_apart(stock.new)
    return stock
