"""Linux guests, and the lab of two that are joined by one cable and each have a Soft-RoCE device, rxe0.

They need no RDMA hardware, no KVM and no module on the host. A guest sees the host's files read-only, and
shares its `folder` with it as /run/out. The cable is a Unix socket, so no packet leaves the guests.
"""
import contextlib
import itertools
import json
import os
import re
import secrets
import shlex
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness import RDMAWATCH, end, free_port, spawn, wait_for
from harness.exporter import Endpoint
from lab import image

T = TypeVar("T")
WEB_PORT = 14791
# QEMU 7.2 can leave an earlier operand in the flags after cmpxchg16b. The slab allocator uses that instruction
# wherever the CPU has it, and an interrupt at the wrong moment then panics the guest.
CPU = "max,-cx16"
# QEMU 7.2 can miss a guest's notice of a packet to send. With event_idx no further notice comes, and the queue stops
# for good.
NIC = "virtio-net-pci,event_idx=off,romfile="
KERNEL = os.environ.get("RDMAWATCH_LAB_KERNEL", "6.12")

# Faults go on the receiver's ingress, through `switch`, as a real switch's would. A drop in the sender's own
# queue comes back to rxe as a local error, which no fabric produces.
FIRST_SET_UP = """
hostname {name}
ip link set lo up
for net in /sys/class/net/eth*; do
  case $(cat $net/address) in 52:54:00:00:00:*) name=wire ;; *) name=manage ;; esac
  ip link set ${{net##*/}} name $name
done
ip addr add 198.51.100.15/24 dev manage
ip link set manage up
ip link add switch mtu 4200 up type ifb
"""
REPAIR = """
ip link set wire mtu 4200 up
ip addr replace {address}/24 dev wire
tc qdisc del dev wire ingress 2>/dev/null || true
[ -e /sys/class/infiniband/rxe0 ] || rdma link add rxe0 type rxe netdev wire
"""


@contextlib.contextmanager
def cable_ends() -> Iterator[tuple[socket.socket, socket.socket]]:
    """A socket that QEMU 7.2 accepts by itself blocks, which freezes that guest while the other's link is down."""
    near, far = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    with near, far:
        yield near, far


class Machine(NamedTuple):
    megabytes: int = 1024
    # An ADDRESS:PORT on the guest's management network, and the port of the host's loopback to which it leads.
    forward: tuple[str, int] | None = None
    # These are forwarded from the host's loopback to the same ports of the guest.
    more_ports: Sequence[int] = ()
    kernel: str = KERNEL
    boot_options: str = ""
    qemu_options: Sequence[str] = ()

    def forwarding(self) -> str:
        inward = "".join(f",hostfwd=tcp:127.0.0.1:{port}-198.51.100.15:{port}" for port in self.more_ports)
        if not self.forward:
            return inward
        return f"{inward},guestfwd=tcp:{self.forward[0]}-cmd:/bin/busybox nc 127.0.0.1 {self.forward[1]}"


class GuestStopped(RuntimeError):
    """Its kernel panicked or hung."""


class Guest(Endpoint):
    """Its Endpoint is the guest's port 14791, forwarded to the host's loopback."""

    def __init__(self, number: int, folder: Path, port: int, cable: socket.socket, machine: Machine) -> None:
        super().__init__(f"127.0.0.1:{port}")
        boot = image.prepare(machine.kernel)
        self.name, self.ip, self.peer_ip = f"guest{number}", f"192.0.2.{number}", f"192.0.2.{3 - number}"
        self.folder = folder
        self.started: list[int] = []
        self.program, self.exporter_pid = str(RDMAWATCH), 0
        self.handles = itertools.cycle((1, 2))
        self.console = folder / f"{self.name}.console"
        agent = folder / f"{self.name}.agent"
        self.process = spawn([
            "qemu-system-x86_64", *f"-M q35 -accel tcg -cpu {CPU} -smp 1 -nodefaults -display none".split(),
            "-m", str(machine.megabytes), *machine.qemu_options,
            "-no-reboot", "-serial", f"file:{self.console}", "-kernel", boot / "kernel", "-initrd", boot / "initramfs",
            "-append", f"console=ttyS0 quiet mitigations=off panic=-1 cryptomgr.notests {machine.boot_options}",
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
            "-virtfs", f"local,path={folder},mount_tag=out,security_model=none",
            "-netdev", f"stream,id=wire,server=off,addr.type=fd,addr.str={cable.fileno()}",
            "-device", "pcie-root-port,id=rootport,chassis=1,x-speed=5,x-width=16",
            "-device", f"{NIC},bus=rootport,netdev=wire,mac=52:54:00:00:00:0{number},host_mtu=4200",
            "-netdev", "user,id=manage,restrict=on,ipv6=off,net=198.51.100.0/24,"
                       f"hostfwd=tcp:{self.address}-198.51.100.15:{WEB_PORT}{machine.forwarding()}",
            "-device", f"{NIC},netdev=manage,mac=52:54:00:00:01:00",
            "-chardev", f"socket,id=agent,path={agent},server=on,wait=off",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent"],
            self.console, pass_fds=[cable.fileno()])
        self.socket = socket.socket(socket.AF_UNIX)
        wait_for(lambda: self.process.poll() is not None or self.socket.connect_ex(str(agent)) == 0, "QEMU to start")
        if self.process.poll() is not None:
            raise RuntimeError(f"QEMU did not start: {self.console.read_text()}")
        self.answers = self.socket.makefile()

    def attempt(self, command: str, seconds: float = 60) -> tuple[int, str]:
        """Runs a shell command as root, and returns its exit code and output. One at a time in each guest."""
        self.socket.settimeout(seconds + 120)
        try:
            self.socket.sendall(json.dumps([command, seconds]).encode() + b"\n")
            answer = self.answers.readline()
        except OSError:
            answer = ""
        if not answer:
            # An oops names its cause first, and runs to some 5,000 characters.
            raise GuestStopped(f"{self.name} has stopped: {self.console.read_text(errors='replace')[-12000:]}")
        code, output = json.loads(answer)
        return code, output

    def run(self, command: str, seconds: float = 60) -> str:
        code, output = self.attempt(command, seconds)
        assert code == 0, f"{self.name}: `{command}` gave {code}:\n{output}"
        return output

    def start(self, command: str, log: str = "/dev/null", append: bool = False) -> int:
        """Starts a program in the background and returns its process id. reset() ends it."""
        self.started.append(int(self.run(f"{command} {'>>' if append else '>'}{log} 2>&1 & echo $!")))
        return self.started[-1]

    def kill(self, pid: int, signal: str = "KILL") -> None:
        """Returns once the process has ended."""
        self.run(f"kill -{signal} {pid} 2>/dev/null || true\n"
                 f"while grep -qs '^State:.[^Z]' /proc/{pid}/task/*/status; do sleep 0.05; done")
        self.started.remove(pid)

    def write_config(self, config: object) -> None:
        (self.folder / f"{self.name}.yml").write_text(json.dumps(config))

    def start_exporter(self, *flags: str, config: object = None) -> None:
        if config is not None:
            self.write_config(config)
            flags = (*flags, f"--config.file=/run/out/{self.name}.yml")
        self.exporter_pid = self.start(shlex.join([self.program, *flags]), f"/run/out/{self.name}.log", append=True)
        try:
            self.wait_until_ready()
        except TimeoutError as late:
            raise RuntimeError(f"rdmawatch did not start in {self.name}: {self.exporter_log()}") from late

    def peer_flags(self) -> list[str]:
        """Lists both guests, as a fleet's shared list would."""
        return ["--peer.secret-file=/run/out/secret", "--peer=192.0.2.1", "--peer=192.0.2.2"]

    def exporter_log(self) -> str:
        log = self.folder / f"{self.name}.log"
        return log.read_text() if log.exists() else ""

    def shape(self, qdisc: str) -> None:
        """Puts a queueing discipline, like `netem loss 2%`, on all that arrives here."""
        # A new handle swaps the whole discipline at once, with no unshaped moment between two.
        self.run(f"""tc qdisc replace dev switch root handle {next(self.handles)}: {qdisc}
            tc qdisc add dev wire ingress 2>/dev/null || exit 0
            tc filter add dev wire ingress matchall action mirred egress redirect dev switch""")

    def block_rdma(self) -> None:
        """Drops the RoCE packets that arrive here, and nothing else."""
        self.run("tc qdisc add dev wire ingress; tc filter add dev wire ingress protocol ip u32 "
                 "match ip protocol 17 0xff match ip dport 4791 0xffff action drop")

    def repair(self) -> None:
        self.run(REPAIR.format(address=self.ip))

    def counters(self) -> dict[str, int]:
        """rxe0's counters, as `rdma statistic` gives them."""
        text = self.run("rdma statistic show link rxe0/1")
        return {name: int(value) for name, value in re.findall(r" (\w+) (\d+)", text)}

    def user_resources(self) -> list[str]:
        """The verbs objects that programs hold."""
        lines = self.run("for kind in qp cq mr pd ctx; do rdma resource show $kind; done").splitlines()
        # The kernel's own have a name in brackets. One whose thread has ended has no pid and no name.
        return [line for line in lines if line.strip() and " comm [" not in line]

    def reset(self) -> None:
        for pid in list(self.started):
            self.kill(pid)
        (self.folder / f"{self.name}.log").unlink(missing_ok=True)
        self.repair()


@contextlib.contextmanager
def booted(machine: Machine, ports: Sequence[int]) -> Iterator[list[Guest]]:
    """A guest for each of one or two ports. They share a folder, in which is the peers' `secret`."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rdmawatch-lab-")))
        shutil.copy(Path(__file__).with_name("agent.py"), folder)
        (folder / "secret").write_text(secrets.token_hex(32))
        guests = []
        with cable_ends() as ends:
            for number, (port, cable) in enumerate(zip(ports, ends), 1):
                guests.append(Guest(number, folder, port, cable, machine))
                stack.callback(end, guests[-1].process)
        for guest in guests:
            guest.run(FIRST_SET_UP.format(name=guest.name))
        yield guests


class Lab:
    def __init__(self, machine: Machine = Machine(), ports: tuple[int, int] | None = None) -> None:
        self.machine, self.ports = machine, ports
        self.guests: list[Guest] = []

    def __enter__(self) -> "Lab":
        with contextlib.ExitStack() as stack:
            self.guests = stack.enter_context(booted(self.machine, self.ports or (free_port(), free_port())))
            self.folder = self.guests[0].folder
            self.reset()
            self.running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.guests = []
        self.running.close()

    def __iter__(self) -> Iterator[Guest]:
        return iter(self.guests)

    def each(self, action: Callable[[Guest], T]) -> list[T]:
        """Does it in both guests at once."""
        pool = ThreadPoolExecutor()
        try:
            return list(pool.map(action, self.guests))
        finally:
            pool.shutdown(wait=False)

    def reset(self) -> None:
        self.each(Guest.reset)

    def reset_or_reboot(self) -> None:
        """A stopped guest is still an error, but only once: the next user finds new guests."""
        try:
            self.reset()
        except GuestStopped:
            self.__exit__()
            self.__enter__()
            raise
