"""How long VictoriaMetrics takes over each dashboard, for a fleet that is too large for one Prometheus.

The further nodes have only the series that the dashboards of the whole fleet read.
"""
import os
import tempfile
import time
from pathlib import Path

from bench.bench_rules import time_dashboards
from dashboards import api
from dashboards.history import History
from harness import peak_megabytes
from harness.victoria import VictoriaMetrics

NODES = int(os.environ.get("RDMAWATCH_BENCH_NODES", 10_000))
# As docs/scale.md has them.
FLAGS = ["-search.maxUniqueTimeseries=2000000", "-search.maxQueryDuration=2m", "-search.maxQueueDuration=2m"]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="rdmawatch-bench-") as name:
        folder = Path(name)
        history = History(folder, int(time.time()))
        with VictoriaMetrics(folder, *FLAGS) as store:
            history.fill(store, NODES, flush=store.flush, only_drawn=True)
            print(f"{NODES:,} nodes, and {api(store, 'series/count')[0]:,} series.", flush=True)
            time_dashboards(store, history.end, 3)
            print(f"VictoriaMetrics took {peak_megabytes(store.process.pid) / 1024:.1f} GB at most.")
