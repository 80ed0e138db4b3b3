#!/usr/bin/python3
"""Compares rdmawatch with perftest on this node's RDMA ports, and writes a report that is safe to share."""
from __future__ import annotations

import argparse
import contextlib
import json
import os
import platform
import re
import secrets
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

TOLERANCE = 0.1
# The report holds these and nothing else of a port, so that no name or address of a host can get in.
PORT_FIELDS = """device port link link_layer driver firmware software mtu mtu_assumed pcie pcie_mps pcie_mps_assumed
numa_node limit rate_bytes_per_second wire_ceiling_bytes_per_second pcie_ceiling_bytes_per_second""".split()
# perftest would send regardless of these.
STAY_OFF = ("port_down", "port_busy", "disturbed", "inhibited", "host_busy", "declined", "unsupported", "not_paired")
# Runs "$@" until it ends or standard input closes, which is what a lost connection does too.
TETHER = """exec 3<&0; "$@" & task=$!
(cat <&3; kill $task) >/dev/null 2>&1 & tether=$!
wait $task; code=$?; kill $tether 2>/dev/null; exit $code"""
# The secret travels on standard input, since any user can read a command line.
RESPONDER = """folder=$(mktemp -d) || exit; trap 'rm -r "$folder"' EXIT; trap 'exit 1' HUP TERM
for name in secret config; do read -r line; printf '%s\\n' "$line" >"$folder/$name"; done
set -- "$@" --peer.secret-file="$folder/secret" --config.file="$folder/config"
""" + TETHER


class Problem(Exception):
    """Names the cause and the fix."""


class Test(NamedTuple):
    probe: str
    field: str  # of rdmawatch's result
    command: str
    judged: bool = False


TESTS = (Test("write", "bytes_per_second", "ib_write_bw -s 131072 -q {depth} -t {depth} -Q 1 -D {seconds}", True),
         Test("read", "bytes_per_second", "ib_read_bw -s 131072 -q {depth} -t {depth} -Q 1 -D {seconds}", True),
         Test("message_rate", "messages_per_second", "ib_write_bw -s 32 -I 32 -l 32 -Q 32 -t 256 -D {seconds}"),
         # A read, like the probe's write, is timed from its post to its completion. ib_write_lat is a ping-pong.
         Test("latency", "round_trip_seconds", "ib_read_lat -s 8 -n 500"))
PERFTEST = sorted({test.command.split()[0] for test in TESTS})


def say(text: str, end: str = "\n") -> None:
    print(re.sub(r"[^\n -~]", "?", text), end=end, flush=True)


def last_words(text: str) -> str:
    return " / ".join(line.strip() for line in text.strip().splitlines()[-3:])[-400:]


def run(command: list[str], seconds: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
                              timeout=seconds)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", f"no end after {seconds:g} s")


class Host:
    """Runs shell scripts here, or on the peer."""

    def __init__(self, remote_shell: list[str], search_first: Path) -> None:
        self.remote_shell, self.search_first = remote_shell, search_first

    def command(self, script: str, *words: str) -> list[str]:
        command = ["sh", "-c", f'PATH={shlex.quote(str(self.search_first))}:"$PATH"\n{script}', "sh", *words]
        return [*self.remote_shell, shlex.join(command)] if self.remote_shell else command

    def require_programs(self, where: str) -> None:
        done = run(self.command('for name; do command -v "$name" >/dev/null || echo "lacks $name"; done',
                                "rdmawatch", *PERFTEST), 60)
        if done.returncode != 0:
            raise Problem(f"cannot run a command on {where}: {last_words(done.stderr)}; "
                          "it must be reachable without a password, or set --remote-shell")
        if missing := re.findall(r"^lacks (\S+)", done.stdout, re.MULTILINE):
            package = "rdmawatch" if "rdmawatch" in missing else "perftest"
            raise Problem(f"{where} has no {', '.join(missing)}; install the package {package} there")

    @contextlib.contextmanager
    def serving(self, script: str, words: list[str], given: str = "") -> Iterator[tuple[Callable[[], bool], Path]]:
        """Yields whether it still runs, and its log."""
        with tempfile.NamedTemporaryFile() as log:
            process = subprocess.Popen(self.command(script, *words), stdin=subprocess.PIPE, stdout=log, stderr=log,
                                       bufsize=0)
            assert process.stdin
            try:
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.write(given.encode())
                yield lambda: process.poll() is None, Path(log.name)
            finally:
                process.stdin.close()
                try:
                    process.wait(10)
                except subprocess.TimeoutExpired:
                    process.kill()


def perftest_figure(test: Test, output: str) -> float | None:
    """In the unit of rdmawatch's field. Bandwidth comes from the message rate, which has the most digits."""
    row = re.search(r"^ *(\d+)\s+\d+\s+[\d.]+\s+[\d.]+\s+([\d.]+)(?:\s|$)", output, re.MULTILINE)
    if not row:
        return None
    scale = {"bytes_per_second": 1e6 * int(row[1]), "messages_per_second": 1e6, "round_trip_seconds": 1e-6}
    return float(row[2]) * scale[test.field] or None


class Comparison:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        program = shutil.which("rdmawatch", path=str(Path(__file__).parent)) or shutil.which("rdmawatch")
        if not program:
            raise Problem("rdmawatch is neither beside this program nor on PATH; install it, or run "
                          "./run hardware-check in a checkout")
        self.program = Path(program).absolute()
        self.here = Host([], self.program.parent)
        self.here.require_programs("this node")
        self.there = Host([*shlex.split(options.remote_shell), options.peer], self.program.parent)
        self.address = (options.peer or "").rpartition("@")[2]
        given = {key: value for key in ("gid_index", "traffic_class", "service_level")
                 if (value := getattr(options, key)) is not None}
        self.path_flags = [f"--probe.{key.replace('_', '-')}={value}" for key, value in given.items()]
        names = {"gid_index": "--gid-index", "traffic_class": "--tclass", "service_level": "--sl"}
        self.perftest_flags = [f"{names[key]}={value}" for key, value in given.items()]
        self.ports = [port for port in self.check("--no-probes", "--window=100ms")["ports"] if port.get("up")]
        absent = set(options.device) - {port["device"] for port in self.ports}
        if absent or not self.ports:
            raise Problem(f"this node has no active RDMA port{' on ' + ', '.join(sorted(absent)) if absent else ''}; "
                          "`rdma link` lists the devices, and `rdmawatch check` says why a port is down")

    def check(self, *flags: str) -> Any:
        only = "|".join(map(re.escape, self.options.device))
        done = run([str(self.program), "check", "--json", *self.path_flags, *flags,
                    *([f"--device.include=^({only})$"] if only else [])], 1800)
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise Problem(f"rdmawatch check failed: {last_words(done.stderr)}") from None

    def plan(self) -> str:
        paths, options = 2 if self.options.peer else 1, self.options
        loaded = options.rounds * paths * sum("{seconds}" in test.command for test in TESTS) * options.seconds
        minutes = len(self.ports) * (loaded + options.rounds * paths * len(TESTS) * 2) / 60
        return (f"Ports: {', '.join(map(name_of, self.ports))}, one at a time, in loopback"
                f"{f' and to {options.peer}' if options.peer else ''}.\n"
                f"Each carries RDMA writes and reads at full speed for {loaded} s in all, so run this on idle nodes.\n"
                + (f"The peer listens on TCP ports {options.port} and {options.port + 1} meanwhile.\n"
                   if options.peer else "")
                + f"It takes about {max(1, round(minutes))} min, changes no setting and uploads nothing.")

    @contextlib.contextmanager
    def responder(self) -> Iterator[list[str]]:
        """Runs an rdmawatch on the peer, and yields the flags that probe it."""
        def config(far: bool) -> str:
            # A rail for each port makes rdmawatch pair the same ports as perftest is given.
            rails = [{"device": far and self.options.peer_device or port["device"], "port": port["port"],
                      "rail": str(index)} for index, port in enumerate(self.ports)]
            return json.dumps({"ports": rails, "probe": {"interval": "24h", "quiet_period": "1s", "budget": 1}})

        secret = secrets.token_hex(32)
        (self.folder / "secret").write_text(secret)
        (self.folder / "config").write_text(config(far=False))
        words = ["rdmawatch", "--web.listen-address=127.0.0.1:0", f"--peer.listen-address=:{self.options.port}",
                 *self.path_flags]
        with self.there.serving(RESPONDER, words, f"{secret}\n{config(far=True)}\n") as (running, log):
            deadline = time.monotonic() + 60
            while "is listening" not in (text := log.read_text(errors="replace")):
                if not running() or time.monotonic() > deadline:
                    raise Problem(f"rdmawatch did not start on the peer: {last_words(text)} "
                                  "(if the TCP port is taken, choose another with --port)")
                time.sleep(0.1)
            host = f"[{self.address}]" if ":" in self.address else self.address
            yield [f"--peer={host}:{self.options.port}", f"--peer.secret-file={self.folder}/secret",
                   f"--config.file={self.folder}/config"]

    def perftest(self, test: Test, port: Any, across: bool) -> float | None:
        # As in rdmawatch's own probes: Soft-RoCE is too slow for a full queue and the usual time-out.
        words = test.command.format(depth=2 if port["software"] else 4, seconds=self.options.seconds).split()
        words += ["-F", f"--ib-port={port['port']}", f"--port={self.options.port + 1}", *self.perftest_flags,
                  *(["--qp-timeout=18"] if port["software"] else [])]
        device = across and self.options.peer_device or port["device"]
        with (self.there if across else self.here).serving(TETHER, [*words, "-d", device]) as (running, log):
            client = self.here.command('exec "$@"', *words, "-d", port["device"],
                                       self.address if across else "127.0.0.1")
            deadline = time.monotonic() + 30
            while True:
                done = run(client, self.options.seconds + 60)
                if "Couldn't connect" not in done.stdout + done.stderr or not running() or time.monotonic() > deadline:
                    break
                time.sleep(0.2)
            figure = perftest_figure(test, done.stdout) if done.returncode == 0 else None
            if figure is None:
                say(f"  {words[0]} failed: {last_words(done.stderr or done.stdout)}\n"
                    f"  its server said: {last_words(log.read_text(errors='replace'))}")
            return figure

    def measure_path(self, port: Any, across: bool) -> Iterator[tuple[Test, dict[str, Any]]]:
        ours = {probe["probe"]: probe for probe in port["probes"] if (probe["peer"] != "loopback") == across}
        results = [ours.get(test.probe, {"reason": "not_paired"}) for test in TESTS]
        stay_off = any(result.get("reason") in STAY_OFF for result in results)
        for detail in dict.fromkeys(result["detail"] for result in results if "detail" in result):
            say(f"  rdmawatch: {detail}")
        for test, result in zip(TESTS, results):
            theirs = None if stay_off else self.perftest(test, port, across)
            problem = result.get("reason") or ("not_run" if stay_off else None if theirs else "perftest_failed")
            yield test, {"rdmawatch": result.get(test.field), "perftest": theirs, "problem": problem,
                         "expected": result.get("expected_bytes_per_second")}

    def measure(self) -> dict[str, Any]:
        rounds: dict[tuple[str, str, Test], list[dict[str, Any]]] = {}
        findings, ports = set(), {name_of(port): port for port in self.ports}
        with contextlib.ExitStack() as stack:
            flags = stack.enter_context(self.responder()) if self.options.peer else []
            for number in range(1, self.options.rounds + 1):
                say(f"Round {number} of {self.options.rounds}: rdmawatch")
                status = self.check(*flags)
                findings |= {(each["device"], each["cause"], each["severity"]) for each in status["findings"]}
                ports.update((name_of(port), port) for port in status["ports"] if name_of(port) in ports)
                listed = {name_of(port) for port in status["ports"]}
                for name, port in ports.items():
                    for path in ("loopback", "peer") if self.options.peer else ("loopback",):
                        say(f"Round {number} of {self.options.rounds}: perftest, {name}, {path}")
                        for test, pair in self.measure_path(port if name in listed else {"probes": []}, path == "peer"):
                            rounds.setdefault((name, path, test), []).append(pair)
        return {"report_version": 1, "rdmawatch": run([str(self.program), "--version"], 60).stdout.strip(),
                "perftest": run(self.here.command("ib_write_bw --version"), 60).stdout.strip(),
                "kernel": platform.release(), "machine": platform.machine(), "cpus": os.cpu_count(),
                "seconds": self.options.seconds, "flags": self.path_flags,
                "ports": [{key: port[key] for key in PORT_FIELDS if key in port} for port in ports.values()],
                "findings": [dict(zip(("device", "cause", "severity"), each)) for each in sorted(findings)],
                "comparisons": [compare(*key, pairs) for key, pairs in rounds.items()],
                "not_checked": list(not_checked(list(ports.values()), bool(self.options.peer)))}


def not_checked(ports: list[Any], with_peer: bool) -> Iterator[str]:
    if not with_peer:
        yield "cables and switches, since loopback stays in the card; give --peer"
    if any(port.get("gpus") for port in ports):
        yield "GPU memory, since both tools used the host's; try `rdmawatch-load run --memory cuda:0`"
    if any(port.get("link_layer") == "InfiniBand" for port in ports):
        yield "questions to InfiniBand's switches; as root, try `rdmawatch check --no-probes --collector.ib-switch`"


def name_of(port: Any) -> str:
    return f"{port['device']}:{port['port']}"


def compare(port: str, path: str, test: Test, rounds: list[dict[str, Any]]) -> dict[str, Any]:
    ratios = [each["rdmawatch"] / each["perftest"] for each in rounds if not each["problem"]]
    ratio = statistics.median(ratios) if ratios else None
    verdict = (rounds[-1]["problem"] if ratio is None else "measured" if not test.judged
               else "agrees" if abs(ratio - 1) <= TOLERANCE else "differs")
    return {"port": port, "path": path, "probe": test.probe, "unit": test.field, "median_ratio": ratio,
            "verdict": verdict, "rounds": rounds}


def table(comparisons: list[dict[str, Any]]) -> str:
    def cell(row: dict[str, Any], tool: str) -> str:
        scale, unit = {"bytes_per_second": (8e-9, "Gb/s"), "messages_per_second": (1e-6, "M/s"),
                       "round_trip_seconds": (1e6, "us")}[row["unit"]]
        figures = [each[tool] for each in row["rounds"] if each[tool]]
        return f"{statistics.median(figures) * scale:.4g} {unit}" if figures else "-"

    rows = [("port", "path", "probe", "rdmawatch", "perftest", "ratio", "")]
    rows += [(row["port"], row["path"], row["probe"], cell(row, "rdmawatch"), cell(row, "perftest"),
              f"{row['median_ratio']:.2f}" if row["median_ratio"] else "-", row["verdict"]) for row in comparisons]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="rdmawatch-hardware-check", description=__doc__, allow_abbrev=False,
                                     epilog="Exits 0 if they agree, 1 if they differ or a figure is missing, and 2 "
                                            "if it cannot run.")
    add = parser.add_argument
    add("--peer", metavar="[USER@]HOST", help="also test the fabric to this node, which needs rdmawatch and perftest")
    add("--device", action="append", default=[], metavar="NAME", help="only this device; repeatable [all]")
    add("--peer-device", metavar="NAME", help="the peer's device, for one --device [the same name]")
    add("--remote-shell", default="ssh", metavar="COMMAND", help="runs a command on the peer [ssh]")
    add("--port", type=whole(1, 65534), default=14793, help="this TCP port and the next are used [14793]")
    add("--rounds", type=whole(1, 20), default=3, metavar="N", help="how often both tools run, in turn [3]")
    add("--seconds", type=whole(1, 60), default=2, metavar="N", help="the length of a perftest run [2]")
    add("--gid-index", type=whole(0, 255), metavar="N", help="for both tools, at both ends [each chooses]")
    add("--traffic-class", type=whole(0, 255), metavar="N", help="RoCE traffic class, for both tools [0]")
    add("--service-level", type=whole(0, 15), metavar="N", help="InfiniBand service level, for both tools [0]")
    add("--output", type=Path, default=Path("rdmawatch-hardware-check.json"), metavar="FILE",
        help="the report [rdmawatch-hardware-check.json]")
    add("--yes", action="store_true", help="start without asking")
    options = parser.parse_args()
    if options.peer is not None and not re.fullmatch(r"(\w[\w.-]*@)?\w[\w.:-]*", options.peer):
        parser.error(f"--peer: {options.peer!r} is not a host name or an address")
    if options.peer_device and (len(options.device) != 1 or not options.peer):
        parser.error("--peer-device needs --peer and exactly one --device")
    try:
        shell = shlex.split(options.remote_shell)
    except ValueError:
        shell = []
    if options.peer and not (shell and shutil.which(shell[0])):
        parser.error(f"--remote-shell: cannot run {options.remote_shell!r}; install it, or name another")
    if options.output.is_dir() or not os.access(options.output if options.output.exists() else options.output.parent,
                                                os.W_OK):
        parser.error(f"--output: cannot write {str(options.output)!r}; name another file")
    return options


def main() -> int:
    options = parse_options()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory() as folder:
            comparison = Comparison(options, Path(folder))
            if options.peer:
                comparison.there.require_programs(options.peer)
            say(comparison.plan())
            if not options.yes and not (sys.stdin.isatty() and input("Start? [y/N] ").lower() in ("y", "yes")):
                raise Problem("nothing was sent; answer yes, or pass --yes")
            report = comparison.measure()
        say(f"\n{table(report['comparisons'])}\n")
        for what in report["not_checked"]:
            say(f"Not checked: {what}.")
        options.output.write_text(json.dumps(report, indent=2) + "\n")
    except (Problem, OSError, EOFError, KeyboardInterrupt) as problem:
        with contextlib.redirect_stdout(sys.stderr):
            say(f"rdmawatch-hardware-check: {str(problem) or 'interrupted'}")
        return 2
    say(f"The report is {options.output}. It holds no host name, address or secret.\n"
        "Whatever it says, please attach it to an issue in rdmawatch's tracker.")
    return int(any(row["verdict"] not in ("agrees", "measured") for row in report["comparisons"]))


if __name__ == "__main__":
    sys.exit(main())
