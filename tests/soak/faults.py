"""What the soak breaks, and in which order. Each fault is a context: entering breaks, and leaving repairs."""
import contextlib
import random
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from soak.node import CONFIG, Node


def link_flap(node: Node, dice: random.Random) -> Iterator[None]:
    node.guest.run("ip link set wire down; sleep 0.3; ip link set wire up; sleep 0.3\n" * dice.randrange(4)
                   + "ip link set wire down")
    yield
    node.mend_cable()


def loss(node: Node, dice: random.Random) -> Iterator[None]:
    node.guest.shape(f"netem rate 100mbit loss {dice.choice((1, 2, 5, 20))}% limit 5000")
    yield
    node.mend_cable()


def rdma_blocked(node: Node, _: random.Random) -> Iterator[None]:
    node.guest.repair()
    node.guest.block_rdma()
    yield
    node.mend_cable()


def device_removal(node: Node, _: random.Random) -> Iterator[None]:
    # This waits until no process has the device open, and a session's lease is 60 s at most.
    node.guest.run("rdma link delete rxe0", 70)
    yield
    node.mend_cable()


def address_change(node: Node, dice: random.Random) -> Iterator[None]:
    """The old address comes back after the new one, and so at another GID index."""
    other = f"{dice.choice(('192.0.2', '203.0.113'))}.{dice.randrange(10, 250)}/24"
    node.guest.run(f"ip -4 addr flush dev wire; ip addr add {other} dev wire")
    yield
    node.guest.run("echo 1 >/proc/sys/net/ipv4/conf/wire/promote_secondaries\n"
                   f"ip addr add {node.guest.ip}/24 dev wire; ip addr del {other} dev wire")


def peer_kill(node: Node, dice: random.Random) -> Iterator[None]:
    with node.silenced():
        node.guest.kill(node.guest.exporter_pid, dice.choice(("KILL", "KILL", "TERM")))
        yield
        node.start()


def peer_freeze(node: Node, _: random.Random) -> Iterator[None]:
    with node.silenced():
        node.guest.run(f"kill -STOP {node.guest.exporter_pid}")
        yield
        node.guest.run(f"kill -CONT {node.guest.exporter_pid}")


def reload(node: Node, dice: random.Random) -> Iterator[None]:
    node.reload({"no_such_key": 1}, valid=False)
    changes: list[dict[str, object]] = [
        {"probe": {"enabled": False}}, {"peer": {"bulk": False}}, {"device": {"exclude": "rxe0"}},
        {"collector": {"pcie": False}}, {"node": {"name": f"renamed{dice.randrange(1000)}"}}]
    node.reload(CONFIG | dice.choice(changes))
    yield
    node.reload(CONFIG)


def clock_step(node: Node, dice: random.Random) -> Iterator[None]:
    step = dice.choice((-1, 1)) * dice.choice((90, 3600, 400 * 86400))
    node.guest.run(f"date -s @{time.time() + step:.0f}")
    yield
    node.guest.run(f"date -s @{time.time():.0f}")


class Kind(NamedTuple):
    fault: Callable[[Node, random.Random], Iterator[None]]
    cause: str = ""  # the finding that shows that the fault took hold, on either node
    ends_exporter: bool = False


KINDS = {kind.fault.__name__: kind for kind in (
    Kind(link_flap, "port_down"), Kind(loss, "packet_loss"), Kind(rdma_blocked, "peer_unreachable"),
    Kind(device_removal, "port_down"), Kind(address_change, "peer_unreachable"),
    Kind(peer_kill, "peer_unreachable", ends_exporter=True), Kind(peer_freeze), Kind(reload), Kind(clock_step))}


class Step(NamedTuple):
    faults: dict[int, str]  # by the node's index
    broken_seconds: float
    calm_seconds: float
    seed: int

    @contextlib.contextmanager
    def applied(self, nodes: list[Node]) -> Iterator[None]:
        dice = random.Random(self.seed)
        with contextlib.ExitStack() as stack:
            for index, name in self.faults.items():
                stack.enter_context(contextlib.contextmanager(KINDS[name].fault)(nodes[index], dice))
            yield


def steps(seed: int) -> Iterator[Step]:
    """Every kind once in a shuffled order, again and again. After the first pass, some meet a fault at the other end.

    The first node's exporter is never ended, so that what it leaks has the whole soak to add up.
    """
    dice, first_pass = random.Random(seed), True
    while True:
        for name in dice.sample(list(KINDS), len(KINDS)):
            index = 1 if KINDS[name].ends_exporter else dice.randrange(2)
            faults = {index: name}
            if not first_pass and dice.random() < 0.3:
                faults[1 - index] = dice.choice([other for other, kind in KINDS.items()
                                                 if index == 0 or not kind.ends_exporter])
            yield Step(faults, round(dice.uniform(0.5, 8), 1), round(dice.uniform(1, 14), 1), dice.getrandbits(32))
        first_pass = False
