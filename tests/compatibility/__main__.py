"""Adds whatever is new in this build to released.txt."""
import tempfile
from pathlib import Path

from compatibility import RELEASED, current, released

with tempfile.TemporaryDirectory() as scratch:
    interface = released()
    for name, traits in current(Path(scratch)).items():
        interface.setdefault(name, set()).update(traits)
RELEASED.write_text("".join(" ".join([f"{name}:", *sorted(interface[name])]) + "\n" for name in sorted(interface)))
