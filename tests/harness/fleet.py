"""Runs `rdmawatch fleet status`."""
import subprocess

from harness import RDMAWATCH


def fleet(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([RDMAWATCH, "fleet", "status", *words], capture_output=True, text=True, timeout=60)
