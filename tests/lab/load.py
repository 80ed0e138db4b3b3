"""rdmawatch-load in the guests."""
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import BIN, RDMAWATCH, wait_for
from lab.guests import Guest

LOAD = BIN / "rdmawatch-load"
SECRET = "--peer.secret-file=/run/out/secret"


def serve(guest: Guest, program: Path = LOAD, flags: str = "") -> int:
    """Starts the server, and returns its process id once it listens."""
    log = guest.folder / f"{guest.name}.serve"
    log.unlink(missing_ok=True)
    pid = guest.start(f"{program} serve {SECRET} --json {flags}", f"/run/out/{log.name}")
    wait_for(lambda: "is listening" in log.read_text(), "serve to listen")
    return pid


def served(guest: Guest, event: str) -> list[Any]:
    """The server's reports of one kind."""
    lines = (guest.folder / f"{guest.name}.serve").read_text().splitlines()
    return [json.loads(line) for line in lines if f'"event":"{event}"' in line and line.endswith("}")]


def load(guest: Guest, words: str, program: Path = LOAD) -> Any:
    return json.loads(guest.run(f"{program} {words} {SECRET} --json", 120))


def fleet_test(guests: Sequence[Guest], flags: str = "") -> Any:
    """What `fleet test` makes of their `serve`, whatever its status."""
    targets = " ".join(f"{guest.ip}:14793" for guest in guests)
    command = f"{RDMAWATCH} fleet test {targets} {SECRET} --json {flags} 2>/dev/null"
    return json.loads(guests[0].attempt(command, 120)[1])


def megabits_of(result: Any) -> float:
    return float(result["bytes_per_second"]) * 8e-6
