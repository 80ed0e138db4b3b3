"""`fleet status` on 1,000 loopback targets, of which a tenth accept the connection and never answer."""
import asyncio
import json
import resource
import tempfile
import time
from pathlib import Path

from bench.comparison import at_most
from harness import RDMAWATCH
from harness.exporter import Exporter
from hosts.make_host import load, make_host

TARGETS = 1000


async def time_it(status: bytes) -> float:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(status), status))
        writer.close()

    async def keep_silent(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.read()
        writer.close()

    servers = [await asyncio.start_server(answer if number % 10 else keep_silent, "127.0.0.1", 0)
               for number in range(TARGETS)]
    start = time.monotonic()
    process = await asyncio.create_subprocess_exec(
        RDMAWATCH, "fleet", "status", "--json", *(f"127.0.0.1:{each.sockets[0].getsockname()[1]}" for each in servers),
        stdout=asyncio.subprocess.PIPE)
    nodes = json.loads((await process.communicate())[0])["nodes"]
    assert (sum(node["answered"] for node in nodes), process.returncode) == (TARGETS * 9 // 10, 3)
    return time.monotonic() - start


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder:
        exporter = Exporter(Path(folder, "log"), "--no-probes", *make_host(load("healthy-training"), folder))
        status = json.dumps(exporter.status(), indent=2).encode()
        exporter.stop()
    print(at_most(f"Seconds for {TARGETS} eight-port nodes", asyncio.run(time_it(status)), 15))
