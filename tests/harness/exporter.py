"""Talks to a running rdmawatch, and starts one on this machine."""
import json
import re
import subprocess
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import RDMAWATCH, end, spawn, wait_for

SAMPLE = re.compile(r'^(\w+)(?:\{(.*)\})? (\S+)$', re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def get(url: str, seconds: float = 20) -> str:
    # A proxy from the environment has no business with loopback.
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=seconds) as response:
        return str(response.read().decode())


class Metrics:
    """One exposition. Names may leave out the rdmawatch_ prefix."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [(name, dict(LABEL.findall(labels)), float(value))
                        for name, labels, value in SAMPLE.findall(text)]

    def select(self, name: str, /, **labels: str) -> list[tuple[dict[str, str], float]]:
        return [(own, value) for metric, own, value in self.samples
                if metric in (name, f"rdmawatch_{name}") and labels.items() <= own.items()]

    def value(self, name: str, /, **labels: str) -> float | None:
        found = self.select(name, **labels)
        assert len(found) <= 1, f"{name} {labels} matches {found}"
        return found[0][1] if found else None

    def total(self, name: str, /, **labels: str) -> float:
        return sum(value for _, value in self.select(name, **labels))


class Endpoint:
    def __init__(self, address: str) -> None:
        self.address = address
        self.url = f"http://{address}"

    def metrics(self) -> Metrics:
        return Metrics(get(f"{self.url}/metrics"))

    def status(self) -> Any:
        return json.loads(get(f"{self.url}/api/v1/status"))

    def findings(self) -> list[Any]:
        """Warnings and worse."""
        return [finding for finding in self.status()["findings"] if finding["severity"] != "info"]

    def gate(self, *flags: str) -> tuple[int, str]:
        done = subprocess.run([RDMAWATCH, "check", "--gate", "--url", self.address, *flags], capture_output=True,
                              text=True, timeout=60)
        return done.returncode, done.stdout.strip()

    def wait_until_ready(self) -> None:
        wait_for(lambda: get(f"{self.url}/-/ready"), f"{self.url} to be ready")


class Exporter(Endpoint):
    """rdmawatch on a free loopback port, ready on return unless its routes need credentials."""

    def __init__(self, log: Path, *flags: str | Path, ready: bool = True, program: Path = RDMAWATCH,
                 launcher: Sequence[str] = (), **options: Any) -> None:
        self.log_file = log
        self.process = spawn([*launcher, program, "--web.listen-address=127.0.0.1:0", *flags], log, **options)
        try:
            super().__init__(wait_for(self._listening, "rdmawatch to listen", every=0.02))
            if ready:
                self.wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def _listening(self) -> str | None:
        assert self.process.poll() is None, self.log()
        found = re.search(r"is listening on ([][\d.:]+)", self.log())
        return found[1] if found else None

    def log(self) -> str:
        return self.log_file.read_text()

    def stop(self) -> None:
        end(self.process)
