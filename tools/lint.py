"""Runs every formatter, linter and type checker over the checkout, or over the given paths."""
import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import tidy

ROOT = Path(__file__).resolve().parent.parent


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


def is_shell(file: Path) -> bool:
    with file.open("rb") as content:
        return file.suffix == ".sh" or content.readline().strip() in (b"#!/bin/bash", b"#!/bin/sh")


def typescript(files: list[Path], fix: bool) -> bool:
    """Types, ESLint and Prettier, over the dashboards and their drawing if any of their files is given."""
    source, draw = Path("dashboards/source"), Path("tests/dashboards/draw")
    scripts = ["format", "lint"] if fix else ["lint"]
    return not any(file.is_relative_to(source) or file.is_relative_to(draw) for file in files) or all(
        subprocess.run([source / "npm-run", script]).returncode == 0 for script in scripts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the C++ and TypeScript files first")
    parser.add_argument("paths", nargs="*")
    arguments = parser.parse_args()
    os.chdir(ROOT)
    files = listed(arguments.paths)
    cpp = [file for file in files if file.suffix in (".cpp", ".c", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.name.startswith(("test_", "conftest"))]
    checks: dict[str, Callable[[], bool]] = {
        "clang-format": lambda: run(["clang-format-19", *(["-i"] if arguments.fix else ["-n", "-Werror"])], cpp),
        "shellcheck": lambda: run(["shellcheck", "-x"], [file for file in files if is_shell(file)]),
        "flake8": lambda: run([sys.executable, "-m", "flake8"], python),
        "mypy": lambda: run([sys.executable, "-m", "mypy", "--cache-dir=build/mypy"], typed),
        "typescript": lambda: typescript(files, arguments.fix),
        "clang-tidy": lambda: tidy.check([file for file in cpp if file.suffix == ".cpp"]),
    }
    failed = False
    for name, check in checks.items():
        passed = check()
        print(f"{name}: {'ok' if passed else 'FAILED'}", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
