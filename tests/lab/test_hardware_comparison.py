"""rdmawatch-hardware-check, as installed, on real verbs and with the real perftest."""
import json
import shutil
import subprocess

import pytest

from harness import RDMAWATCH, ROOT, wait_for
from lab.faults import heal

# The guests have no sshd. These two stand in for ssh: a command's length and text, then its input and output.
SERVER = """#!/bin/bash
read -r length; IFS= read -r -N "$length" command; exec sh -c "$command" 2>&1
"""
CLIENT = """#!/bin/bash
exec busybox nc "$1" 2222 < <(printf '%s\\n%s' "${#2}" "$2"; exec cat)
"""


@pytest.mark.release
def test_two_nodes_agree_with_perftest_and_nothing_is_left(lab, tmp_path):
    peer, guest = lab
    lab.each(heal)
    subprocess.run(["cmake", "--install", ROOT / "build/hardware_check", "--prefix", tmp_path], check=True)
    shutil.copytree(tmp_path / "bin", lab.folder / "bin")
    (lab.folder / "bin/rdmawatch").symlink_to(RDMAWATCH)
    for name, script in (("server", SERVER), ("client", CLIENT)):
        (lab.folder / name).write_text(script)
    peer.start("busybox nc -ll -p 2222 -e bash /run/out/server")

    code, output = guest.attempt(f"/run/out/bin/rdmawatch-hardware-check --peer={peer.ip} --yes --rounds=1 --seconds=1 "
                                 "--remote-shell='bash /run/out/client' --output=/run/out/report", 180)
    print(output)
    text = (lab.folder / "report").read_text()
    rows = {(row["path"], row["probe"]): row for row in json.loads(text)["comparisons"]}
    assert len(rows) == 8 and all(row["median_ratio"] for row in rows.values())
    # Loopback runs at the emulator's changing speed, and a second of perftest is only 19 messages on the cable.
    assert code == any(row["verdict"] == "differs" for row in rows.values())
    for probe in ("write", "read"):
        assert rows["peer", probe]["median_ratio"] == pytest.approx(1, abs=0.3)
    assert "guest" not in text and "192.0.2" not in text
    wait_for(lambda: ":1479" not in peer.run("ss -ltn") and not peer.run("find /run -xdev -name secret"),
             "the peer's listeners and secret to go")
