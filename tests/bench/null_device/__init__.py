"""Runs programs on the do-nothing verbs device."""
import mmap
import os
import struct
from pathlib import Path
from typing import NamedTuple

from harness import BIN, BUILD

LOAD = BIN / "rdmawatch-load"
LIBRARY = BUILD / "tests/lib/libnull_device.so"


class Counts(NamedTuple):
    requests: int
    payload: int
    signaled: int


class NullDevice:
    """Its sysfs tree and its counts, in `folder`."""

    def __init__(self, folder: Path) -> None:
        port = folder / "sys/class/infiniband/null0/ports/1"
        port.mkdir(parents=True)
        (port / "state").write_text("4: ACTIVE\n")
        (port / "link_layer").write_text("InfiniBand\n")
        self.flags = [f"--path.sysfs={folder}/sys"]
        tally = folder / "tally"
        tally.write_bytes(bytes(mmap.PAGESIZE))
        with tally.open("rb") as file:
            self.tally = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self.environment = {**os.environ, "LD_PRELOAD": str(LIBRARY), "NULL_DEVICE_TALLY": str(tally)}

    def counts(self) -> Counts:
        return Counts(*struct.unpack_from("3Q", self.tally))
