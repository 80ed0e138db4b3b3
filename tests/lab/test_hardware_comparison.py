"""rdmawatch-hardware-check, as installed, on real verbs and with the real perftest and ssh."""
import json
import shutil
import subprocess

import pytest

from harness import BUILD, RDMAWATCH, wait_for
from lab.faults import heal

SSH = "ssh -F none -i /run/key -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=/run/known_hosts"


def allow_ssh(client, server):
    key = client.run("ssh-keygen -q -t ed25519 -N '' -f /run/key; cat /run/key.pub")
    # Root's real home and /tmp are the host's, and read-only; -e passes TMPDIR on.
    server.run(f"""mkdir -p -m 700 /run/home /run/home/.ssh; echo '{key.strip()}' >/run/home/.ssh/authorized_keys
        echo root:x:0:0::/run/home:/bin/sh >/run/passwd; dropbearkey -t ed25519 -f /run/host_key""")
    server.start("unshare --mount sh -c 'mount --bind /run/passwd /etc/passwd; "
                 f"exec dropbear -F -E -e -s -r /run/host_key -p {server.ip}:22'")
    wait_for(lambda: ":22 " in server.run("ss -ltn"), "the ssh server")


@pytest.mark.release
def test_two_nodes_agree_with_perftest_and_nothing_is_left(lab, tmp_path):
    peer, guest = lab
    lab.each(heal)
    subprocess.run(["cmake", "--install", BUILD / "tools/hardware_check", "--prefix", tmp_path], check=True)
    shutil.copytree(tmp_path / "bin", lab.folder / "bin")
    (lab.folder / "bin/rdmawatch").symlink_to(RDMAWATCH)
    allow_ssh(guest, peer)

    code, output = guest.attempt(f"/run/out/bin/rdmawatch-hardware-check --peer={peer.ip} --yes --rounds=1 --seconds=1 "
                                 f"--remote-shell='{SSH}' --output=/run/out/report", 180)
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
