"""Runs libFuzzer on each parser in turn, and prints what each run reached."""
import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEDS = Path(__file__).resolve().parent / "seeds"
NAMES = sorted(folder.name for folder in SEEDS.iterdir())
BUILD = SEEDS.parents[2] / "build-fuzz"


def seconds(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d*)([smh])", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time like 30s, 10m or 1h")
    return int(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(program: Path, name: str, length: int) -> bool:
    corpus, log = BUILD / "corpus" / name, BUILD / f"{name}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    started, cpu = time.monotonic(), cpu_of_children()
    # The host's readers take their input from files, which are much quicker to write in memory.
    with log.open("w") as output, tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        done = subprocess.run(
            [program, f"-max_total_time={length}", "-max_len=4096", "-timeout=60", "-print_final_stats=1",
             f"-artifact_prefix={BUILD}/{name}-", corpus, SEEDS / name], stderr=output,
            env={**os.environ, "FUZZ_TARGET": name, "TMPDIR": scratch, "UBSAN_OPTIONS": "print_stacktrace=1"})
    text = log.read_text(errors="replace")
    progress = re.findall(r"^#(\d+)\s+\w+\s+cov: (\d+)", text, re.MULTILINE) or [("0", "0")]
    print(f"{name}: {time.monotonic() - started:.0f} s, {cpu_of_children() - cpu:.0f} s of CPU, "
          f"{int(progress[-1][0]):,} inputs, {progress[-1][1]} edges ({progress[0][1]} at the start): "
          + ("nothing found" if done.returncode == 0 else f"FAILED, see {log}"), flush=True)
    for saved in re.findall(r"Test unit written to (.+)", text):
        print(f"  replay it with: FUZZ_TARGET={name} {program} {saved}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__)
    parser.add_argument("--time", type=seconds, default="10m", help="for each target [10m]")
    parser.add_argument("--program", type=Path, default=BUILD / "tests/bin/fuzzer", help="another build to run")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)} [all]")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(NAMES):
        parser.error(f"there is no target {name!r}; choose from {', '.join(NAMES)}")
    return int(not all([fuzz(arguments.program, name, arguments.time) for name in arguments.names or NAMES]))


if __name__ == "__main__":
    sys.exit(main())
