"""Asks a store for a dashboard's data as Grafana would, and has draw/ draw it."""
import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from dashboards import BOARDS, Store, api, interpolate, panels
from dashboards.incident import JOB
from harness.browser import chromium_path

DRAW = Path(__file__).with_name("draw")
CHOSEN = {"port": {"instance": "gpu0001"}, "job": {"workload": f"Slurm job {JOB}"}}
SCRAPE = 30
# The steps that Grafana rounds to, and the connections that a browser opens to one host.
STEPS, CONNECTIONS = (SCRAPE, 60, 120, 300, 600), 6


def ask(store: Store, panel: Any, target: Any, span: tuple[int, int], variables: dict[str, str]) -> Any:
    """The target, with its answer."""
    start, end = span
    least = 60 * int(target["interval"][:-1]) if "interval" in target else SCRAPE
    wanted: float = (end - start) / panel.get("maxDataPoints", 600)
    step = max(least, min(STEPS, key=lambda step: abs(step - wanted)))
    query = interpolate(target["expr"], interval=f"{step}s", rate_interval=f"{max(step + least, 4 * least)}s",
                        range=f"{end - start}s", **variables)
    answer = (api(store, "query", query=query, time=end) if target.get("instant")
              else api(store, "query_range", query=query, start=start, end=end, step=step))
    return {**target, "step": step, "rows": answer["result"]}


def answered(store: Store, name: str, span: tuple[int, int], **variables: str) -> Any:
    """The dashboard, with the answer to each query."""
    variables = {**CHOSEN.get(name, {}), **variables}
    board = json.loads(json.dumps(BOARDS[name]))
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        asked = [(panel, [pool.submit(ask, store, panel, target, span, variables) for target in panel["targets"]])
                 for panel in panels(board)]
    for panel, answers in asked:
        panel["targets"] = [answer.result() for answer in answers]
    for panel in board["panels"]:
        panel["title"] = interpolate(panel["title"], **variables)
    return {"panels": board["panels"], "from": span[0], "to": span[1]}


def empty_panels(board: Any) -> Iterator[str]:
    return (panel["title"] for panel in panels(board) if not any(target["rows"] for target in panel["targets"]))


def draw(boards: dict[str, Any], folder: Path) -> list[str]:
    """Saves NAME-1280.png and NAME-1920.png, and returns what is wrong with them."""
    installed = DRAW / "node_modules/.package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < (DRAW / "package-lock.json").stat().st_mtime:
        subprocess.run(["npm", "ci", "--loglevel=error"], cwd=DRAW, check=True)
    files = [folder / f"{name}.json" for name in boards]
    for file, board in zip(files, boards.values()):
        file.write_text(json.dumps(board))
    command: list[str | Path] = ["node", DRAW / "draw.js", chromium_path(), *files]
    problems: list[str] = json.loads(subprocess.check_output(command, timeout=600))
    return problems
