"""Idle made-up nodes with no peers, for `fleet test`."""
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fleets import Node
from fleets.healthy import CONNECTX7, card, device
from harness import RDMAWATCH, wait_for
from hosts.make_host import Spec

SECRET = "a secret that every node of the fleet has"


def rail_node(number: int, rails: int, rate: str = "2.5 Gb/sec (1X SDR)", **more: Any) -> Spec:
    return {"cards": [card(CONNECTX7, device(f"mlx5_{rail}", "Ethernet", rate, network=f"rail{rail}",
                                             netdev=f"rail{rail}", addresses=[f"198.19.{rail}.{number + 1}/24"]))
                      for rail in range(rails)], **more}


class Rack:
    def __init__(self, folder: Path, specs: Sequence[Spec]) -> None:
        self.folder, self.specs = folder, specs
        self.nodes: list[Node] = []

    def __enter__(self) -> "Rack":
        """Returns once each has had its first bulk round, and so has been watched for long enough."""
        (self.folder / "secret").write_text(SECRET)
        try:
            for number, spec in enumerate(self.specs):
                self.nodes.append(Node(self.folder, number, spec, {"quiet_period": "1s"}, RDMAWATCH_FAKE_SLEEPS="1"))
            for node in self.nodes:
                wait_for(lambda: len(node.exporter.metrics().select("probe_runs_total", probe="read"))
                         == len(node.spec["cards"]), "a round of probes", 120, 0.5)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.exporter.stop()

    def command(self, *words: str | Path, nodes: Sequence[int] | None = None) -> list[str | Path]:
        chosen = self.nodes if nodes is None else [self.nodes[number] for number in nodes]
        return [RDMAWATCH, "fleet", "test", f"--peer.secret-file={self.folder}/secret",
                *(node.peer_address for node in chosen), *words]

    def test(self, *words: str | Path, nodes: Sequence[int] | None = None) -> tuple[int, Any]:
        done = subprocess.run(self.command("--json", *words, nodes=nodes), capture_output=True, text=True, timeout=300)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)
