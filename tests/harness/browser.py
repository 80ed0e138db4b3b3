"""Headless Chromium, and the elements and texts of the page that it prints."""
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.elements: list[tuple[str, dict[str, str | None]]] = []
        self.texts: list[str] = []
        self.feed(source)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data: str) -> None:
        self.texts.append(data)


def chromium_path() -> str:
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; ./run test --full installs it"
    return program


def chromium(folder: Path, *flags: str) -> str:
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    return subprocess.run(
        [chromium_path(), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server", *sandbox,
         f"--user-data-dir={folder}/profile", *flags],
        capture_output=True, text=True, check=True, timeout=120).stdout
