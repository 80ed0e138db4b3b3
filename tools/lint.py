"""Runs every formatter, linter and type checker over the checkout, or over the given paths."""
import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rdmawatch/tidy"


def listed(paths: list[str]) -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    names = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\0")
    return [Path(name) for name in names if Path(name).is_file()]


def run(command: list[str], files: list[Path]) -> bool:
    if not files:
        return True
    done = subprocess.run([*command, *files], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(done.stdout, flush=True)
    return done.returncode == 0


@functools.cache
def fingerprint(file: Path) -> str:
    """Changes whenever the file, or a project header that it reaches, does."""
    text = file.read_text()
    headers = [Path(name) for name in re.findall(r'^#include "(.+)"', text, re.MULTILINE)]
    parts = [str(file), text, *(fingerprint(header) for header in headers if header.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def tidy(file: Path) -> bool:
    """Outside CI, a file that passed is not checked again until it or the settings change."""
    settings = map(Path, (".clang-tidy", "tests/.clang-tidy", "cmake/Toolchain.cmake"))
    stamp = PASSED / "".join(fingerprint(path)[:16] for path in (file, *settings))
    if stamp.exists() and not os.environ.get("CI"):
        return True
    passed = run(["clang-tidy-19", "-p", "build", "--quiet", "--extra-arg=-Wno-unknown-warning-option"], [file])
    if passed:
        PASSED.mkdir(parents=True, exist_ok=True)
        stamp.touch()
    return passed


def tidy_all(sources: list[Path]) -> bool:
    built = {Path(entry["file"]).resolve() for entry in json.loads(Path("build/compile_commands.json").read_text())}
    strays = [file for file in sources if file.resolve() not in built]
    for file in strays:
        print(f"{file} belongs to no CMake target")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(tidy, sources))) and not strays


def is_shell(file: Path) -> bool:
    with file.open("rb") as content:
        return file.suffix == ".sh" or content.readline().strip() in (b"#!/bin/bash", b"#!/bin/sh")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the C++ files first")
    parser.add_argument("paths", nargs="*")
    arguments = parser.parse_args()
    os.chdir(ROOT)
    files = listed(arguments.paths)
    cpp = [file for file in files if file.suffix in (".cpp", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.name.startswith(("test_", "conftest"))]
    checks: dict[str, Callable[[], bool]] = {
        "clang-format": lambda: run(["clang-format-19", *(["-i"] if arguments.fix else ["-n", "-Werror"])], cpp),
        "shellcheck": lambda: run(["shellcheck", "-x"], [file for file in files if is_shell(file)]),
        "flake8": lambda: run([sys.executable, "-m", "flake8"], python),
        "mypy": lambda: run([sys.executable, "-m", "mypy", "--cache-dir=build/mypy"], typed),
        "clang-tidy": lambda: tidy_all([file for file in cpp if file.suffix == ".cpp"]),
    }
    failed = False
    for name, check in checks.items():
        passed = check()
        print(f"{name}: {'ok' if passed else 'FAILED'}", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
