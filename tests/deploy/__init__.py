"""What the tests of the chart, the image and the package share."""
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness import ROOT

DEPLOY = ROOT / "deploy"


def need(program: str) -> str:
    if not shutil.which(program):
        reason = f"{program} is not on PATH; see docs/reliability.md"
        assert not os.environ.get("CI"), reason
        pytest.skip(reason)
    return program


def attempt(program: str | Path, *arguments: str | Path, timeout: float = 120,
            **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([need(str(program)), *arguments], capture_output=True, text=True, timeout=timeout, **options)


def run(program: str | Path, *arguments: str | Path, **options: Any) -> str:
    done = attempt(program, *arguments, **options)
    assert done.returncode == 0, f"{done.args} gave {done.returncode}:\n{done.stdout[-8000:]}\n{done.stderr[-8000:]}"
    return done.stdout
