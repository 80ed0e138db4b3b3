"""Writes series with a past into a store, through Prometheus's remote-write protocol."""
import functools
import struct
import urllib.request
from collections.abc import Iterable
from typing import NamedTuple

# The head takes samples that are days old only if its blocks are longer than that.
TAKES_HISTORY = ["--web.enable-remote-write-receiver", "--storage.tsdb.min-block-duration=1000h",
                 "--storage.tsdb.max-block-duration=1000h"]
STALE = bytes.fromhex("020000000000f07f")

# A Unix time and a value. None marks the end of the series, as a scrape does when one goes.
Point = tuple[int, float | None]


class Series(NamedTuple):
    name: str
    labels: dict[str, str]
    points: list[Point]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + varint(len(content)) + content


@functools.cache
def timestamp(seconds: int) -> bytes:
    return b"\x10" + varint(1000 * seconds)


@functools.cache
def label(name: str, text: str) -> bytes:
    return field(1, field(1, name.encode()) + field(2, text.encode()))


def encode(series: Series) -> bytes:
    labels = sorted({**series.labels, "__name__": series.name}.items())
    # Until the year 2109 a sample has 16 bytes.
    samples = (b"\x12\x10\x09" + (STALE if value is None else struct.pack("<d", value)) + timestamp(time)
               for time, value in series.points)
    return field(1, b"".join(label(name, text) for name, text in labels if text) + b"".join(samples))


def send(url: str, message: bytes) -> None:
    # Snappy's format allows one uncompressed literal.
    body = varint(len(message)) + struct.pack("<BI", 63 << 2, len(message) - 1) + message
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(urllib.request.Request(f"{url}/api/v1/write", body), timeout=300).close()


def write(url: str, series: Iterable[Series]) -> None:
    message = bytearray()
    for each in series:
        message += encode(each)
        # VictoriaMetrics takes 32 MB at most.
        if len(message) > 8e6:
            send(url, bytes(message))
            message.clear()
    if message:
        send(url, bytes(message))


def with_ends(points: Iterable[Point]) -> list[Point]:
    """Of each run of absent values, only the first remains, and none at the start."""
    kept: list[Point] = []
    for time, value in points:
        if value is not None or (kept and kept[-1][1] is not None):
            kept.append((time, value))
    return kept
