"""What docs/explain.md shows is true. UPDATE_GOLDEN=1 rewrites its examples."""
import os
import re
import subprocess

import pytest

from harness import RDMAWATCH, ROOT
from harness.explain import explain


def test_the_manuals_examples_are_true():
    manual = ROOT / "docs/explain.md"
    environment = {**os.environ, "PATH": f"{RDMAWATCH.parent}:{os.environ['PATH']}"}

    def replay(block):
        commands = re.findall(r"(?ms)^\$ ([^\n]*<<'END'\n.*?^END|[^\n]*)$", block[1])
        shown = [f"$ {command}\n" + subprocess.check_output(["bash", "-c", command], stdin=subprocess.DEVNULL,
                                                            env=environment, text=True) for command in commands]
        return "```console\n" + "".join(shown) + "```"

    replayed, blocks = re.subn(r"(?s)```console\n(.*?)```", replay, manual.read_text())
    if os.environ.get("UPDATE_GOLDEN"):
        manual.write_text(replayed)
    assert blocks >= 4 and manual.read_text() == replayed


def test_the_manuals_table_of_accuracy_is_true():
    rows = re.findall(r"(?m)^\| `(--link [^`]*)` \| ([\d.]+) \| ([\d.]+) \|$", (ROOT / "docs/explain.md").read_text())
    assert len(rows) > 10
    for flags, measured, expected in rows:
        report = explain(f"{flags} --measured {measured}Gb/s")
        assert (report["verdict"], f"{report.gbps('expected'):.2f}") == ("at_ceiling", expected), flags
        assert float(expected) == pytest.approx(float(measured), rel=0.07), flags
