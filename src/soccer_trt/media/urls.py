"""Stream URLs, and names for them that are safe to print and to store."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os.path import lexists

from soccer_trt.errors import DataError

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "udp", "rtp", "tcp")

# Mistyped ones too, since "no such file" would print them: one slash, or a password and no scheme.
_LOOKS_LIKE_URL = re.compile(rf"://|\b({'|'.join(SCHEMES)}):|^[^/:]+:[^/]+@[\w.-]+(:\d+)?(/|$)", re.IGNORECASE)
_URL = re.compile(
    r"(?:(?P<name>\w[\w .-]*)=)?(?P<scheme>[A-Za-z]+)://"
    r"(?P<rest>(?:[^/?#]*@)?(?P<address>(?:[\w.-]*|\[[\w:.%]+\])(?::\d{1,5})?)(?:[/?#][^@\r\n]*)?)"
)


@dataclass(frozen=True)
class StreamUrl:
    """Keys turn up in paths as well as in queries and before the host, so `name` keeps only scheme, host and port."""

    name: str
    secret: str = field(repr=False)


def is_url(source: str) -> bool:
    return _LOOKS_LIKE_URL.search(source) is not None and not lexists(source)


def refuse_url(source: str) -> None:
    if is_url(source):
        raise DataError("A source is a URL, but this takes files and folders. For a stream, use `soccer-trt detect`.")


def parse_urls(sources: Sequence[str]) -> list[StreamUrl]:
    """Each source is URL or NAME=URL. Names that repeat get their place in the list, as in `rtsp://host#2`."""
    urls = [_parse(source, place) for place, source in enumerate(sources, 1)]
    uses = Counter(url.name for url in urls)
    return [
        replace(url, name=f"{url.name}#{place}") if uses[url.name] > 1 else url for place, url in enumerate(urls, 1)
    ]


def _parse(source: str, place: int) -> StreamUrl:
    if not is_url(source):
        raise DataError(f"Source {place} is not a URL, but another is. Give files and streams to separate commands.")
    # An @ after the host means that a password may have been split, and its start taken for the host.
    if (parts := _URL.fullmatch(source.strip())) is None:
        raise DataError(
            f"Source {place} is not a valid URL. Write it as scheme://user:password@host:port/path, with / ? # in "
            "a password as %2F %3F %23, and any @ after the host as %40."
        )
    if (scheme := parts["scheme"].lower()) not in SCHEMES:
        raise DataError(
            f"Source {place} is a {scheme}:// URL, which cannot be read. Use {', '.join(SCHEMES)}, or a path."
        )
    return StreamUrl(parts["name"] or f"{scheme}://{parts['address']}", f"{scheme}://{parts['rest']}")
