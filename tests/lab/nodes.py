"""One guest that stands for several nodes: each is an exporter that watches only its own devices."""
import contextlib
import json
import subprocess
from pathlib import Path
from typing import Any, Self

from harness import BUILD, RDMAWATCH, free_port
from harness.exporter import Endpoint
from lab.guests import Machine, booted
from lab.load import SECRET

# The nodes would otherwise share the guest's one turn at bulk traffic.
OWN_TURN = BUILD / "tests/lib/libown_turn.so"
# Every node's address is local to the guest. RDMA routes by its own netdev, so packets still leave by the
# node's cable; these settings let them back in.
HOSTS = """for scope in all default; do cd /proc/sys/net/ipv4/conf/$scope
    echo 1 >accept_local; echo 0 >rp_filter; echo 1 >arp_ignore; done"""


class Nodes:
    # Soft-RoCE's bulk probes would slow each other on one CPU, so such peers take turns as if on one host.
    peers_share_a_turn = False

    def __init__(self, count: int, machine: Machine) -> None:
        ports = set[int]()
        while len(ports) < count:
            ports.add(free_port())
        self.machine = machine._replace(more_ports=list(ports))
        self.nodes = {number: Endpoint(f"127.0.0.1:{port}") for number, port in enumerate(ports, 1)}
        self.pids: dict[int, int] = {}

    def wire(self) -> None:
        """Makes the devices and their network, in the guest that has just booted."""
        raise NotImplementedError

    def devices_of(self, node: int) -> list[str]:
        raise NotImplementedError

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            [self.guest] = stack.enter_context(booted(self.machine, [free_port()]))
            self.folder = self.guest.folder
            self.guest.run(HOSTS)
            self.wire()
            self.running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.running.close()

    def start(self, node: int, *flags: str, program: Path = RDMAWATCH, peers: bool = True,
              config: dict[str, object] | None = None, environment: str = "") -> None:
        """Its peers talk to it over the guest's loopback, as they would over a management network."""
        devices = self.devices_of(node)
        (self.folder / f"node{node}.yml").write_text(json.dumps(
            {"ports": [{"device": device, "fabric": "lab"} for device in devices], **(config or {})}))
        self.pids[node] = self.guest.start(
            f"env LD_PRELOAD={'' if peers and self.peers_share_a_turn else OWN_TURN} {environment} {program} "
            f"--node.name=node{node} '--device.include=^({'|'.join(devices)})$' "
            f"--config.file=/run/out/node{node}.yml --web.listen-address=:{self.machine.more_ports[node - 1]} "
            f"--peer.listen-address=127.0.0.{node}:14792 {SECRET} "
            + " ".join([*(f"--peer=127.0.0.{other}" for other in self.nodes if peers), *flags]),
            f"/run/out/node{node}.log", append=True)

    def log_of(self, node: int) -> str:
        return (self.folder / f"node{node}.log").read_text()

    def fleet_status(self, *flags: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([RDMAWATCH, "fleet", "status", *(node.address for node in self.nodes.values()), *flags],
                              capture_output=True, text=True, timeout=120)

    def suspects(self) -> list[Any]:
        return list(json.loads(self.fleet_status("--json").stdout)["suspects"])
