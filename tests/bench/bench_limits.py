"""Time and peak memory on inputs at and past their limits."""
import http.server
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from harness import RDMAWATCH, free_port, peak_megabytes, peer
from harness.exporter import Exporter

MIB = 1 << 20
MOST_SECONDS = 10
Case = tuple[str, str | Path]


def filled(piece: str, size: int) -> str:
    return piece * ((size - 100) // len(piece))


def yaml_cases(size: int, values: int) -> Iterator[Case]:
    yield "blank lines", filled("\n", size)
    yield "one long value", filled("x", size)
    yield "nested brackets", filled("[", size)
    yield "nested lists", filled("- ", size)
    yield "nested keys", filled("? ", size)
    yield "many values", filled("- 1\n", size)
    yield "many values in brackets", "[" + filled("a: ", size) + "]"
    yield "many anchors", "[" + filled("&a ", size) + "]"
    for piece in ("a: ", "? ", "&a ", "!a ", "\n%", "a\n---\n"):
        yield f"the most marks allowed: {piece!r}", "[" + piece * (4 * values - 1) + "]"
    yield "aliases of aliases", "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def config_cases() -> Iterator[Case]:
    yield from yaml_cases(MIB, 20_000)
    yield "aliases of a long value", f"peer:\n  files: [&a {'x' * 500_000}{', *a' * 19_000}]\n"
    yield "a pattern that backtracks", "device: {include: '(.*)*(.*)*(.*)*!'}"
    yield "a pattern that repeats nothing", "device: {include: '((){200}){150}'}"
    yield "a pattern that unfolds", "device: {include: '((.{1000}){1000}){1000}'}"


def peer_list_cases() -> Iterator[Case]:
    yield from yaml_cases(4 * MIB, 150_000)
    yield "a long label on many targets", f"- labels: {{group: {'x' * MIB}}}\n  targets: [{'a,' * 100_000}a]\n"
    yield "the most targets (accepted)", json.dumps([{"targets": [f"gpu-node-{n}:14792" for n in range(149_990)]}])
    yield "10,000 nodes with labels (accepted)", "".join(
        f"- targets: [node{n}]\n  labels: {{node: n{n}, group: a}}\n" for n in range(10_000))


def paste_cases() -> Iterator[Case]:
    yield "nested JSON", filled("{", 16 * MIB)
    for name, piece in [("colons", ":"), ("numbers", "1 ")]:
        yield f"one line of {name}", filled(piece, 16 * MIB)
    yield "short lines", filled("x\n", 16 * MIB)
    for name, line in [("bad rows", "1 1\n"), ("runs", "send bw test\n"), ("cards", "lnksta: speed 8gt/s, width x8\n"),
                       ("ports", "active_mtu: 256\n"), ("counters", "rx_a: 1\n"),
                       ("collective rows", "8 2 float sum 1.0 1.00 1.00 0\n"), ("errors", "failed status 12\n"),
                       ("prefixed lines", "10:15:00 [1] n1: a: b\n"), ("GIDs", "gid[ 1]: fe80::1, roce v2\n"),
                       ("kernel lines", "mlx5_core 5e:00.0: x\n"), ("fields", "vendor name : a\n")]:
        yield f"499,000 {name}", "#bytes #iterations average\n" + line * 499_000


def status_cases() -> Iterator[Case]:
    yield "nested JSON", "[" * (8 * MIB - 50) + "]" * (8 * MIB - 50)
    yield "many values", '{"status": "ok", "findings": [], "ports": [' + filled("{},", 16 * MIB) + "{}]}"
    yield "too large", filled(" ", 64 * MIB)


def message_cases() -> Iterator[tuple[str, str]]:
    yield "nested JSON", "[" * 32_000 + "]" * 32_000
    yield "many values", "[" + filled("1,", 65_536) + "1]"
    yield "the most values allowed", "[" + "{}, " * 8_000 + "1]"
    yield "one long value", f'"{filled("x", 65_536)}"'


def measure_messages(folder: Path, secret: Path) -> None:
    """Memory is the whole exporter's peak so far."""
    address = f"127.0.0.1:{free_port()}"
    exporter = Exporter(folder / "log", "--no-probes", f"--path.sysfs={folder}", f"--peer.secret-file={secret}",
                        f"--peer.listen-address={address}")
    try:
        for name, body in message_cases():
            start = time.monotonic()
            status, text = peer.ask(address, secret.read_text(), "/v1/open", body)
            print(f"  {name:36} {time.monotonic() - start:5.2f} s {peak_megabytes(exporter.process.pid):17.0f} MiB  "
                  f"status {status}  {text[:130]}", flush=True)
    finally:
        exporter.stop()


def measure(name: str, command: list[str | Path], folder: Path) -> bool:
    """GNU time starts the program, since a child of this process would inherit its peak memory."""
    figures = folder / "figures"
    done = subprocess.run(["time", "-o", figures, "-f", "%e %U %S %M", "prlimit", f"--as={2048 * MIB}",
                           "timeout", "-s", "KILL", str(MOST_SECONDS), *command],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    wall, user, system, kib = map(float, figures.read_text().split()[-4:])
    words = (done.stderr or done.stdout).replace(str(folder), "").strip().split("\n")[-1]
    print(f"  {name:36} {wall:5.2f} s {user + system:5.2f} s CPU {kib / 1024:5.0f} MiB  exit {done.returncode}  "
          f"{words[:130]}", flush=True)
    return 0 <= done.returncode <= 3 and "bad_alloc" not in words


def serve(file: Path) -> int:
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = file.read_bytes()
            try:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
            except ConnectionError:
                pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, secret, fifo = folder / "input", folder / "secret", folder / "fifo"
        secret.write_text("a secret for a benchmark")
        os.mkfifo(fifo)
        # Something for the patterns to be tried on.
        (folder / "class/infiniband/rocep175s0f1_with_a_long_name").mkdir(parents=True)
        odd_files: list[Case] = [("/dev/zero", Path("/dev/zero")), ("a FIFO with no writer", fifo),
                                 ("a folder", folder)]
        check: list[str | Path] = ["check", "--no-probes", "--window", "100ms", "--path.sysfs", folder]
        validate: list[str | Path] = ["--config.check", "--path.sysfs", folder]
        inputs: list[tuple[str, list[str | Path], list[Case]]] = [
            ("configuration", [*check, "--config.file"], [*config_cases(), *odd_files]),
            ("peer list", [*validate, "--peer.secret-file", secret, "--peer.file"], [*peer_list_cases(), *odd_files]),
            ("web configuration", [*validate, "--web.config.file"], [*yaml_cases(MIB, 5_000), *odd_files]),
            ("secret", [*validate, "--peer.secret-file"], odd_files),
            ("explain", ["explain"], [*paste_cases(), *odd_files])]
        passed = True
        for title, flags, cases in inputs:
            print(title)
            for case, content in cases:
                if isinstance(content, str):
                    file.write_text(content)
                passed &= measure(case, [RDMAWATCH, *flags, file if isinstance(content, str) else content], folder)
        print("a peer's message")
        measure_messages(folder, secret)
        print("check --url")
        port = serve(file)
        for case, content in status_cases():
            file.write_text(str(content))
            passed &= measure(case, [RDMAWATCH, "check", "--url", f"127.0.0.1:{port}"], folder)
    if not passed:
        sys.exit(f"an input crashed the program, or took over {MOST_SECONDS} s or 2 GiB")
