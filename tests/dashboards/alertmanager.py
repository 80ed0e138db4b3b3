"""Debian's Alertmanager on loopback with the shipped inhibitions, and a receiver that keeps what it is sent."""
import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from dashboards import ALERTMANAGER, read_yaml
from harness import end, free_port, spawn, wait_for
from harness.exporter import get


class Alertmanager:
    def __init__(self, folder: Path) -> None:
        self.notified: list[Any] = []
        notified = self.notified

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                notified.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"])
                self.send_response(200)
                self.end_headers()

        self.receiver = HTTPServer(("127.0.0.1", 0), Receiver)
        threading.Thread(target=self.receiver.serve_forever, daemon=True).start()
        configuration = read_yaml(ALERTMANAGER)
        configuration["route"].update(group_wait="1s", group_interval="1s")
        configuration["receivers"][0]["webhook_configs"] = [{"url": f"http://127.0.0.1:{self.receiver.server_port}"}]
        (folder / "alertmanager.yml").write_text(json.dumps(configuration))
        self.address = f"127.0.0.1:{free_port()}"
        self.process = spawn(["prometheus-alertmanager", f"--config.file={folder}/alertmanager.yml",
                              f"--storage.path={folder}/alertmanager", f"--web.listen-address={self.address}",
                              "--cluster.listen-address="], folder / "alertmanager.log")

    def __enter__(self) -> "Alertmanager":
        wait_for(lambda: get(f"http://{self.address}/-/ready"), "Alertmanager to be ready")
        return self

    def __exit__(self, *_: object) -> None:
        end(self.process)
        self.receiver.shutdown()
        self.receiver.server_close()

    def send(self, alerts: list[dict[str, str]]) -> None:
        request = urllib.request.Request(f"http://{self.address}/api/v2/alerts",
                                         json.dumps([{"labels": labels} for labels in alerts]).encode(),
                                         {"Content-Type": "application/json"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20).close()

    def uninhibited(self) -> list[dict[str, str]]:
        return [alert["labels"] for alert in json.loads(get(f"http://{self.address}/api/v2/alerts?inhibited=false"))]
