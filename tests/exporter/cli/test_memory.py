"""The node's memory, with the real program on a made-up host."""
import json
import math
import shutil
import subprocess

import pytest

from harness import RDMAWATCH, ROOT, wait_for

SILENCE = {"node": "gpu07", "device": "mlx4_0:2", "cause": "port_down", "reason": "on order", "until": "2100-01-05"}
OUT = (1, "port_down on mlx4_0:2")


class Node:
    def __init__(self, start_exporter, host, folder):
        self.start_exporter, self.file = start_exporter, folder / "state/memory.json"
        self.flags = ["--no-probes", "--node.name=gpu07", f"--path.state={folder}/state", *host]
        self.port = folder / "host/sys/class/infiniband/mlx4_0/ports/2/state"
        self.file.parent.mkdir()

    def start(self, *flags, **options):
        self.exporter = self.start_exporter(*self.flags, *flags, **options)
        return self.exporter

    def gate(self):
        return self.exporter.gate()

    def go_out(self):
        self.start("--gate.after=1s")
        self.port.write_text("1: DOWN\n")
        wait_for(lambda: self.gate() == OUT, "the node to go out")
        wait_for(lambda: '"keeps_node_out": true' in self.file.read_text(), "that to be written")


@pytest.fixture
def node(start_exporter, host, tmp_path):
    return Node(start_exporter, host, tmp_path)


def test_a_killed_exporter_knows_at_its_next_start_why_the_node_is_out(node):
    node.go_out()
    node.exporter.process.kill()
    written = node.file.read_bytes()
    done = subprocess.run([RDMAWATCH, "check", "--gate", *node.flags], capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout.strip()) == OUT
    assert node.file.read_bytes() == written, "a check only reads it"
    node.start("--gate.after=1s")
    assert node.gate() == OUT
    node.port.write_text("4: ACTIVE\n")
    wait_for(lambda: node.gate()[0] == 0, "the repair")
    node.exporter.stop()
    [finding] = json.loads(node.file.read_text())["findings"]
    assert finding["start_seconds"] < finding.get("end_seconds", math.inf) and "keeps_node_out" not in finding


@pytest.mark.parametrize("call", ["fsync", "rename"])
def test_a_kill_during_a_write_loses_nothing_earlier(node, call, tmp_path):
    node.go_out()
    node.exporter.stop()
    written = node.file.read_bytes()
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "die.so"], check=True, text=True,
                   input=f"int raise(int); int {call}() {{ return raise(9); }}")
    killed = subprocess.run([RDMAWATCH, "--web.listen-address=127.0.0.1:0", *node.flags], capture_output=True,
                            env={"LD_PRELOAD": tmp_path / "die.so", "ASAN_OPTIONS": "verify_asan_link_order=0"},
                            timeout=60)
    assert killed.returncode == -9 and len(list(node.file.parent.iterdir())) == 2
    assert node.file.read_bytes() == written
    node.start("--gate.after=1s")
    assert node.gate() == OUT
    node.exporter.stop()
    assert list(node.file.parent.iterdir()) == [node.file]


@pytest.mark.parametrize("damage, words", [
    (lambda text: text[:200], "it is damaged"), (lambda text: "\0" * 4096, "is not used"), (lambda text: "", "damaged"),
    (lambda text: text.replace('"worked": true', '"worked": "yes"'), "it is damaged"),
    (lambda text: text.replace('"netdev_user": "', '"netdev_user": "x'), "it is damaged: netdev_user"),
    (lambda text: text.replace('"version": 1', '"version": 2'), "this release reads 1"),
    (lambda text: text.replace("gpu07", "gpu08"), 'written by "gpu08"'),
], ids=["cut", "zeros", "empty", "wrong type", "unknown name", "later", "another node's"])
def test_a_file_that_cannot_be_used_is_told_of_and_kept(node, damage, words):
    node.start().stop()
    node.file.write_text(text := damage(node.file.read_text()))
    assert words in node.start().status()["memory_problem"] and words in node.exporter.log()
    assert node.gate()[0] == 0
    node.exporter.stop()
    assert (node.file.parent / "memory.json-unused").read_text() == text
    assert "memory_problem" not in node.start().status()


def test_with_no_room_to_write_it_says_so_and_remembers_from_its_own_start(node):
    node.start().stop()
    written = node.file.read_bytes()
    # Its log goes through a pipe, which the limit spares.
    node.start("--gate.after=0s",
               launcher=["bash", "-c", 'exec 2> >(cat >&2); trap "" XFSZ; ulimit -f 0; exec "$@"', "-"])
    wait_for(lambda: "cannot write" in node.exporter.status().get("memory_problem", ""), "the problem")
    node.port.write_text("1: DOWN\n")
    wait_for(lambda: node.gate() == OUT, "the node to go out")
    node.exporter.stop()
    assert [file.read_bytes() for file in node.file.parent.iterdir()] == [written]


def test_the_last_good_silences_outlast_a_restart_only_while_their_file_is_bad(node, tmp_path):
    silences = tmp_path / "silences.yml"
    silences.write_text(json.dumps([SILENCE]))
    flags = (f"--path.silences={silences}", "--gate.after=0s")
    node.start(*flags).stop()
    node.port.write_text("1: DOWN\n")
    for text, code in (("- node: [", 0), ("[]", 1)):
        silences.write_text(text)
        node.start(*flags)
        assert node.gate()[0] == code
        node.exporter.stop()


def test_a_device_that_is_filtered_out_since_is_not_missed(node):
    node.start().stop()
    assert node.start("--device.exclude=mlx4").findings() == []


def test_a_file_of_the_first_format_opens_whole(node):
    first = ROOT / "tests/compatibility/memory.json"
    shutil.copy(first, node.file)
    node.port.write_text("1: DOWN\n")
    node.start()
    assert node.gate() == OUT
    node.exporter.stop()
    before, after = json.loads(first.read_text()), json.loads(node.file.read_text())
    assert (after["devices"], after["findings"]) == (before["devices"], before["findings"])
