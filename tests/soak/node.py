"""A guest's exporter as the soak runs it, and the figures that are read from it."""
import contextlib
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from harness import wait_for
from harness.exporter import Endpoint, get
from lab.faults import LINK_RATE
from lab.guests import Guest
from lab.probing import QUICK
from soak.verdict import Scrape, Usage

# Far above the rate that is expected of it, so that rounds are quick and a slow moment of the emulator is no finding.
CABLE = "tbf rate 100mbit burst 64k limit 8m"
INHIBIT_FILE = "/run/inhibit"
# By default a link that keeps going down counts as flapping for half an hour more, and the soak waits two minutes.
CONFIG = QUICK | {"thresholds": QUICK["thresholds"] | {"flap_window": "20s"}}

Note = Callable[[str, dict[str, Any]], None]


class Watched:
    """A process in a guest. `note` is given each sample as it is taken."""

    def __init__(self, name: str, guest: Guest, endpoint: Endpoint, pid: Callable[[], int], note: Note) -> None:
        self.name, self.guest, self.endpoint, self.pid, self.note = name, guest, endpoint, pid, note
        self.began = time.monotonic()
        self.scrapes: list[Scrape] = []
        self.usage: list[Usage] = []
        self.causes: set[str] = set()
        self.answering = threading.Lock()

    def now(self) -> float:
        return round(time.monotonic() - self.began, 2)

    @contextlib.contextmanager
    def silenced(self) -> Iterator[None]:
        """No scrapes while the soak itself keeps the exporter from answering."""
        with self.answering:
            self.causes = set()
            yield

    def scrape(self) -> None:
        if not self.answering.acquire(blocking=False):
            return
        at, problem = self.now(), ""
        try:
            metrics = self.endpoint.metrics()
            if metrics.value("process_open_fds") is None:
                problem = "the page is incomplete"
            get(f"{self.endpoint.url}/-/healthy")
            self.causes = {labels["cause"] for labels, _ in metrics.select("finding") if labels["severity"] != "info"}
        except Exception as failure:  # Whatever went wrong, it is a failed scrape and not the end of scraping.
            problem = repr(failure)
        finally:
            self.answering.release()
        self.scrapes.append(Scrape(at, round(self.now() - at, 2), problem, sorted(self.causes)))
        self.note(self.name, self.scrapes[-1]._asdict())

    def measure(self) -> Usage | None:
        """Nothing if the process or the device is away, since less is in use then."""
        pid = self.pid()
        text = self.guest.attempt(f"cat /proc/{pid}/status; set -- /proc/{pid}/fd/*; echo Files: $#; rdma resource")[1]
        fields = dict(re.findall(r"^(RssAnon|Threads|Files):\s+(\d+)", text, re.MULTILINE))
        objects = re.findall(r" (?:pd|cq|qp|mr|ctx|srq|cm_id) (\d+)", text)
        if len(fields) < 3 or not objects:
            return None
        self.usage.append(Usage(self.now(), pid, int(fields["RssAnon"]), int(fields["Files"]), int(fields["Threads"]),
                                sum(map(int, objects))))
        self.note(self.name, self.usage[-1]._asdict())
        return self.usage[-1]


@contextlib.contextmanager
def scraping(exporters: Iterable[Watched], pause: float = 1) -> Iterator[None]:
    done = threading.Event()

    def keep_scraping(exporter: Watched) -> None:
        while not done.wait(pause):
            exporter.scrape()

    for exporter in exporters:
        threading.Thread(target=keep_scraping, args=(exporter,), daemon=True).start()
    try:
        yield
    finally:
        done.set()


class Node(Watched):
    def __init__(self, guest: Guest, note: Note) -> None:
        super().__init__(guest.name, guest, guest, lambda: guest.exporter_pid, note)

    def mend_cable(self) -> None:
        self.guest.repair()
        self.guest.shape(CABLE)

    def start(self) -> None:
        self.guest.start_exporter(f"--expect-rate={LINK_RATE}", "--log.level=debug", "--probe.interval=1s",
                                  f"--probe.inhibit-file={INHIBIT_FILE}", *self.guest.peer_flags(), config=CONFIG)

    def reload(self, config: object, valid: bool = True) -> None:
        answer = "reloaded the configuration" if valid else "keeping the old configuration"
        before = self.guest.exporter_log().count(answer)
        self.guest.write_config(config)
        self.guest.run(f"kill -HUP {self.guest.exporter_pid}")
        wait_for(lambda: self.guest.exporter_log().count(answer) > before, f"{self.name} to log: {answer}", 20)
