"""Debian's VictoriaMetrics, and vmalert, on loopback."""
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import end, free_port, spawn, wait_for
from harness.exporter import get


class VictoriaMetrics:
    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder = folder
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.process = spawn(["victoria-metrics", f"-httpListenAddr={address}", f"-storageDataPath={folder}/victoria",
                              "-search.disableCache", "-search.latencyOffset=0s", *flags], folder / "victoria.log")

    def __enter__(self) -> "VictoriaMetrics":
        wait_for(lambda: get(f"{self.url}/health"), "VictoriaMetrics to be ready")
        return self

    def __exit__(self, *_: object) -> None:
        end(self.process)

    def flush(self) -> None:
        """Makes what was written visible to queries."""
        get(f"{self.url}/internal/force_flush")

    @contextmanager
    def evaluating(self, rules: Path) -> Iterator[str]:
        """Gives vmalert's address."""
        address = f"127.0.0.1:{free_port()}"
        process = spawn(["vmalert", f"-httpListenAddr={address}", f"-rule={rules}", f"-datasource.url={self.url}",
                         f"-remoteWrite.url={self.url}", f"-notifier.url={self.url}/nowhere",
                         "-remoteWrite.flushInterval=1s"], self.folder / "vmalert.log")
        try:
            yield f"http://{address}"
        finally:
            end(process)
