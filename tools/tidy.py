"""Runs clang-tidy a folder at a time.

Nearly all of its time goes on system headers, so a folder's files are checked as one translation
unit. If their private names clash, they are checked one by one.
"""
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rdmawatch/tidy"
# The default budget spends most of its time inside the standard library.
ANALYZER = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=15000"]
# Clang 19 finds a deprecated call inside libstdc++ 12's own stable_sort. The build still reports ours.
WARNINGS = ["-Werror", "-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]


@functools.cache
def fingerprint(file: Path) -> str:
    """Changes whenever the file, or a project header that it reaches, does."""
    text = file.read_text()
    headers = [Path(name) for name in re.findall(r'^#include "(.+)"', text, re.MULTILINE)]
    parts = [str(file), text, *(fingerprint(header) for header in headers if header.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def stamp(file: Path) -> Path:
    settings = map(Path, (".clang-tidy", "cmake/Toolchain.cmake"))
    return PASSED / "".join(fingerprint(path)[:16] for path in (file, *settings))


def tidy(files: list[Path], flags: tuple[str, ...]) -> bool:
    # The analyzer follows included .cpp files only if the main file has this name.
    unit = Path("build/tidy") / files[0].parent / f"UnifiedSource-{files[0].name}"
    unit.parent.mkdir(parents=True, exist_ok=True)
    unit.write_text("".join(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files))
    # Path analysis of GoogleTest's macros takes minutes a file.
    checks = ["--checks=-clang-analyzer-*"] if files[0].parts[0] == "tests" else []
    done = subprocess.run(["clang-tidy-19", "--quiet", "--config-file=.clang-tidy", *checks, unit, "--", *flags,
                           *ANALYZER, *WARNINGS],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode == 0:
        for file in files:
            stamp(file).touch()
        return True
    if len(files) > 1 and re.search("clang-diagnostic-(error|shadow)", done.stdout):
        clash = re.findall("error: .*", done.stdout)[0]
        print(f"{files[0].parent} is checked file by file, which is slower, because together: {clash}", flush=True)
        return all([tidy([file], flags) for file in files])
    print(done.stdout, flush=True)
    return False


def check(sources: list[Path]) -> bool:
    """Outside CI, a file that passed is not checked again until it or the settings change."""
    PASSED.mkdir(parents=True, exist_ok=True)
    database = json.loads(Path("build/lint/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in database}
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    strays = [file for file in sources if file.resolve() not in commands]
    for file in sources:
        if file in strays:
            print(f"{file} belongs to no CMake target")
        elif os.environ.get("CI") or not stamp(file).exists():
            command = commands[file.resolve()]
            groups[file.parent, tuple(command[1:command.index("-o")])].append(file)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(tidy, files, flags) for (_, flags), files in groups.items()]
    return all(job.result() for job in jobs) and not strays
