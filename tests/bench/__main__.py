"""Runs the named benchmarks, or all of them. Each is a module bench_NAME.py with a main()."""
import importlib
import sys
from pathlib import Path

available = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
for unknown in set(sys.argv[1:]) - set(available):
    sys.exit(f"There is no benchmark {unknown!r}; choose from: {', '.join(available)}")
for name in sys.argv[1:] or available:
    print(f"\n== {name} ==", flush=True)
    importlib.import_module(f"bench.bench_{name}").main()
