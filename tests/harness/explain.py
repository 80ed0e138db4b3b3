"""Runs rdmawatch explain, and reads its report."""
import json
import subprocess
from typing import Any

from harness import RDMAWATCH


def run(flags: str | list[str], paste: str | bytes = "") -> subprocess.CompletedProcess[bytes]:
    data = paste if isinstance(paste, bytes) else paste.encode()
    words = flags.split() if isinstance(flags, str) else flags
    return subprocess.run([RDMAWATCH, "explain", *words], input=data, capture_output=True, timeout=60)


class Report(dict[str, Any]):
    def gbps(self, which: str) -> float:
        return float(self[f"{which}_bytes_per_second"]) * 8 / 1e9

    @property
    def causes(self) -> set[str]:
        return {finding["cause"] for finding in self["findings"]}

    @property
    def inputs(self) -> dict[str, str]:
        return {each["name"]: each["value"] for each in self["inputs"]}

    @property
    def missing(self) -> set[str]:
        return {each["flag"] for each in self["missing"]}

    def says(self, text: str) -> bool:
        return text in json.dumps([self["findings"], self["notes"], self["missing"]])


def explain(flags: str = "", paste: str | bytes = "") -> Report:
    done = run(flags + " --json", paste)
    assert done.returncode == 0, done.stderr
    return Report(json.loads(done.stdout))
