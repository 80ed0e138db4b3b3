"""How long a scrape and a health check wait behind a hundred slow clients, and fifty scrapers for each other."""
import http.client
import ssl
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, certificates, free_port, peak_megabytes
from harness.crowd import crowd, manners
from harness.exporter import Exporter
from hosts.make_host import make_host

SECONDS = 10


def delay(port: int, path: str, context: ssl.SSLContext | None) -> float:
    started = time.monotonic()
    connection = (http.client.HTTPSConnection("127.0.0.1", port, timeout=30, context=context) if context
                  else http.client.HTTPConnection("127.0.0.1", port, timeout=30))
    peer = path.startswith("/v1/")
    connection.request("POST" if peer else "GET", path, headers={"Accept-Encoding": "gzip"})
    response = connection.getresponse()
    response.read()
    assert response.status == (401 if peer else 200)
    return time.monotonic() - started


def worst_delay(port: int, path: str, context: ssl.SSLContext | None) -> float:
    end, delays = time.monotonic() + SECONDS, []
    while time.monotonic() < end:
        delays.append(delay(port, path, context))
        time.sleep(0.3)
    return max(delays)


def measure(exporter: Exporter, peer: int, context: ssl.SSLContext | None) -> None:
    web = int(exporter.address.split(":")[1])
    with ThreadPoolExecutor(50) as pool:
        slowest = max(pool.map(lambda _: delay(web, "/metrics", context), range(50)))
        print(f"{'50 scrapers at once':26}{slowest:7.1f} s")
        for name, manner in manners("/metrics").items():
            with crowd(web, manner, context), crowd(peer, manners("/v1/describe")[name]):
                worst = pool.map(worst_delay, (web, web, peer), ("/metrics", "/-/healthy", "/v1/describe"),
                                 (context, context, None))
                print(f"{name:26}" + "".join(f"{seconds:7.1f} s" for seconds in worst), flush=True)
    print(f"peak memory {peak_megabytes(exporter.process.pid):.1f} MB\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        host = make_host(ROOT / "tests/hosts/healthy-eight-rail.json", folder / "host")
        authority = certificates.make(folder, "ca")
        authority.leaf("server")
        (folder / "secret").write_text("sixteen or more characters")
        (folder / "HTTP").write_text("")
        (folder / "TLS").write_text("tls_server_config: {cert_file: server.crt, key_file: server.key}")
        for kind, context in (("HTTP", None), ("TLS", authority.trusted_by_client())):
            print(f"{f'{kind}, worst in {SECONDS} s':26}{'scrape':>9}{'healthy':>9}{'peer':>9}   target: under 10 s")
            peer = free_port()
            exporter = Exporter(folder / f"{kind}.log", *host, "--no-probes", f"--web.config.file={folder / kind}",
                                f"--peer.secret-file={folder}/secret", f"--peer.listen-address=127.0.0.1:{peer}",
                                ready=False)
            try:
                measure(exporter, peer, context)
            finally:
                exporter.stop()
