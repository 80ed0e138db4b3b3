"""What posting 32-byte writes costs one core, in rdmawatch-load and in perftest, on a device that does nothing.

These are software costs, not network speeds. The device counts the requests; neither program's report is used.
"""
import os
import statistics
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from bench.null_device import LOAD, NullDevice
from harness import free_port, spawn, wait_for

ROUNDS = 9
SIZE = 32
# Post list (which is also the signal interval) and depth.
GRID = [(length, depth) for length in (8, 16, 32, 64, 128, 256) for depth in (256, 2048)]


class Bench:
    def __init__(self, folder: Path) -> None:
        self.device, self.log = NullDevice(folder), folder / "log"
        self.core = str(max(os.sched_getaffinity(0)))

    def start(self, stack: ExitStack, *command: str | Path) -> None:
        process = spawn(["taskset", "-c", self.core, *command], self.log, env=self.device.environment)
        stack.callback(process.wait)
        stack.callback(process.kill)

    def rate(self, program: str, flags: str, seconds: float = 0.25) -> float:
        """Millions of requests a second, over a window in the middle of a run."""
        with ExitStack() as stack:
            idle = self.device.counts()
            if program == "perftest":
                port = free_port()
                command = f"ib_write_bw -d null0 -s {SIZE} -D 60 -N -F --use_old_post_send -p {port} {flags}".split()
                self.start(stack, *command)
                wait_for(lambda: f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text(),
                         "perftest to listen", 10, 0.005)
                self.start(stack, *command, "127.0.0.1")
            else:
                self.start(stack, LOAD, "run", *self.device.flags, f"--size={SIZE}", "--duration=60s", *flags.split())
            try:
                wait_for(lambda: self.device.counts().requests > idle.requests + 100_000, "requests", 10, 0.005)
            except TimeoutError as late:
                raise RuntimeError(f"{program} {flags} posted nothing: {self.log.read_text()[-2000:]}") from late
            first, started = self.device.counts(), time.perf_counter()
            time.sleep(seconds)
            last, ended = self.device.counts(), time.perf_counter()
        requests = last.requests - first.requests
        assert round((last.payload - first.payload) / requests) == SIZE
        return requests / (ended - started) / 1e6

    def best(self, program: str, candidates: Iterable[str]) -> str:
        """The fastest four of one pass get three more, in turns."""
        finalists = sorted(candidates, key=lambda flags: self.rate(program, flags, 0.1))[-4:]
        rounds = [{flags: self.rate(program, flags, 0.1) for flags in finalists} for _ in range(3)]
        return max(finalists, key=lambda flags: statistics.median(rates[flags] for rates in rounds))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        their_best = bench.best("perftest", [f"-I 32 -l {length} -Q {length} -t {depth}" for length, depth in GRID]
                                + [f"-I 32 -l {length} -Q 16 -t 256" for length in (32, 64)] + ["-I 32 -Q 256 -t 512"])
        our_best = bench.best("ours", [f"--post-list={length} --signal-every={length} --depth={depth}"
                                       for length, depth in GRID]
                              + [f"--post-list={length} --signal-every=64 --depth=2048" for length in (4, 8, 16, 32)])
        cases = [("message_rate settings, and perftest's defaults",
                  "--depth=256 --post-list=32 --signal-every=64", "", 5),
                 ("one signaled request at a time", "--depth=128 --post-list=1 --signal-every=1 --inline=0", "-Q 1", 2),
                 ("the best of each", our_best, their_best, 1.1)]
        print("Software cost of 32-byte writes on one core, in millions of requests a second")
        for title, ours, theirs, target in cases:
            pairs = [(bench.rate("ours", ours), bench.rate("perftest", theirs)) for _ in range(ROUNDS)]
            ratios = [mine / other for mine, other in pairs]
            ratio = statistics.median(ratios)
            print(f"{title}: {ratio:.2f} times ({min(ratios):.2f} to {max(ratios):.2f}); "
                  f"target {target}: {'met' if ratio >= target else 'MISSED'}\n"
                  f"  {statistics.median(pair[0] for pair in pairs):6.1f}  rdmawatch-load run {ours}\n"
                  f"  {statistics.median(pair[1] for pair in pairs):6.1f}  ib_write_bw {theirs}", flush=True)
