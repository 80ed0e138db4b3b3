"""Draws every dashboard into build/drawn, for a made-up fleet in an incident."""
import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from dashboards import BOARDS
from dashboards.grafana import answered, draw
from dashboards.history import HOUR, History
from dashboards.store import TAKES_HISTORY
from harness import BUILD, ROOT
from harness.prometheus import Prometheus

# The rows of Grafana's grid that the manual shows of each.
IN_THE_MANUAL = {"fleet": 26, "job": 30, "port": 28, "congestion": 26, "mesh": 33}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run draw", description=__doc__)
    parser.add_argument("--nodes", type=int, default=8, help="8 or more; 1,000 take 16 GB of memory")
    parser.add_argument("--manual", action="store_true", help="replace the manual's pictures")
    arguments = parser.parse_args()
    pictures = BUILD / "drawn"
    pictures.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="rdmawatch-draw-") as name:
        history = History(Path(name), int(time.time()))
        with Prometheus(Path(name), {}, flags=TAKES_HISTORY) as prometheus:
            history.fill(prometheus, arguments.nodes)
            boards = {name: answered(prometheus, name, (history.end - 6 * HOUR, history.end)) for name in BOARDS}
    for name, rows in IN_THE_MANUAL.items() if arguments.manual else []:
        boards[name]["panels"] = [panel for panel in boards[name]["panels"] if panel["gridPos"]["y"] < rows]
    problems = draw(boards, pictures)
    for name in IN_THE_MANUAL if arguments.manual else []:
        shutil.copy(pictures / f"{name}-1280.png", ROOT / f"docs/dashboard-{name}.png")
    print(*problems, f"The pictures are in {pictures}.", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
