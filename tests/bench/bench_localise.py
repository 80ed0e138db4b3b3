"""How soon `fleet status` names a fault, with eight Soft-RoCE nodes under four leaves and three spines.

One fabric is idle, and one carries rdmawatch-load; each has a guest, and so a core, of its own. All settings are the
defaults. A fault counts as found only if the first suspect that is ever named is the right one.
"""
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.comparison import at_most
from lab.fabric import Fabric, Place

KINDS = ("loss 100%", "loss 5%", "loss 1%", "delay 20ms")
SEED, FAULTS, LONGEST, ASK_EVERY = 4711, 20, 180, 5
LOAD = "2Mb/s"


def seeded_faults(fabric: Fabric) -> Iterator[tuple[Place, str]]:
    """Each kind at each sort of place, and a link once more, in a shuffled order."""
    dice = random.Random(SEED)
    plan = [(sort, kind) for sort in ("up", "down", "link", "cable", "spine") for kind in KINDS]
    for sort, kind in dice.sample(plan, FAULTS):
        leaf, spine, node = (dice.choice(list(each)) for each in (fabric.leaves, fabric.spines, fabric.nodes))
        up = sort == "up" or (sort == "link" and dice.random() < 0.5)
        places = {"cable": fabric.cable(node), "spine": fabric.spine(spine)}
        yield places.get(sort, fabric.link(leaf, spine, up)), kind


def try_fault(fabric: Fabric, title: str, place: Place, kind: str) -> tuple[bool, float]:
    fabric.damage(place, kind)
    start = time.monotonic()
    while not (suspects := fabric.suspects()) and time.monotonic() < start + LONGEST:
        time.sleep(ASK_EVERY)
    seconds, right = time.monotonic() - start, bool(suspects) and place.is_named_by(suspects[0])
    fabric.repair(place)
    print(f"{title:7}{kind:11}{place.name:22}{seconds:4.0f} s  {'right' if right else 'WRONG'}"
          + ("" if right and len(suspects) == 1 else f"  {[each['summary'] for each in suspects]}"), flush=True)
    # Twice in a row, so that the next fault is not judged by what this one left behind.
    quiet = 0
    while quiet < 2 and time.monotonic() < start + 2 * LONGEST:
        time.sleep(ASK_EVERY)
        quiet = 0 if fabric.suspects() else quiet + 1
    return right, seconds


def run(title: str) -> list[tuple[bool, float]]:
    with Fabric(4, 3, 2) as fabric:
        fabric.start_all()
        if title == "loaded":
            fabric.start_load(LOAD)
        results = [try_fault(fabric, title, place, kind) for place, kind in seeded_faults(fabric)]
        assert title == "idle" or fabric.loaded_runs() > FAULTS, "the load did not run"
        return results


def main() -> None:
    titles = "idle", "loaded"
    with ThreadPoolExecutor() as pool:
        for title, results in zip(titles, list(pool.map(run, titles))):
            right, times = sum(right for right, _ in results), [seconds for _, seconds in results]
            print(f"\n{title}: {right} of {len(results)} right; target 19: {'met' if right >= 19 else 'MISSED'}")
            print(at_most("  median seconds", statistics.median(times), 60))
            print(at_most("  worst seconds", max(times), LONGEST))
