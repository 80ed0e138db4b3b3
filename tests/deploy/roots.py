"""Bare Debian file systems, to show that nothing depends on what this machine happens to have."""
import os
import shutil
from pathlib import Path

import pytest

from deploy import run
from lab.image import CACHE

# The mounts end with the command, so the folder is always safe to delete.
ENTER = """root=$1 command=$2; shift 2
mount --bind "$root" "$root"; mount -t proc proc "$root/proc"; mount -t sysfs -o ro sysfs "$root/sys"
mount -t devpts -o newinstance devpts "$root/dev/pts"
while [ $# -gt 0 ]; do mkdir -p "$root$2"; mount --bind "$1" "$root$2"; shift 2; done
exec chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive bash -ec "$command"
"""


def base(suite: str) -> Path:
    """A cached archive of the least that Debian installs, without manuals, like its slim images."""
    if os.geteuid() != 0:
        pytest.skip("making and entering a Debian root needs root")
    archive = CACHE.parent / f"roots/{suite}.tar"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        # The root reaches the mirror in the way that this machine does.
        apt = run("apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::Check-Valid-Until").splitlines()
        slim = [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("man", "locale/*", "doc")]
        # Or Debian 12 would bring all of Perl, only to merge /usr.
        slim += ["--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr"] * (suite == "bookworm")
        partial = archive.with_suffix(".partial.tar")
        run("mmdebstrap", "--variant=minbase", *(f"--aptopt={line}" for line in apt), *slim,
            "--dpkgopt=path-include=/usr/share/doc/*/copyright", suite, partial, timeout=900)
        partial.rename(archive)
    return archive


def pack(folder: Path, archive: Path) -> Path:
    """With file capabilities, which the lab's shared folders would lose."""
    run("tar", "--xattrs", "--numeric-owner", "-C", folder, "-cf", archive, ".")
    return archive


class Root:
    def __init__(self, suite: str, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        run("tar", "--numeric-owner", "-C", folder, "-xpf", base(suite))
        (folder / "etc/dpkg/dpkg.cfg.d/99mmdebstrap").write_text("force-unsafe-io\n")
        for name in ("resolv.conf", "hosts"):
            shutil.copy(f"/etc/{name}", folder / "etc")

    def run(self, command: str, mounts: dict[Path, str] | None = None, timeout: float = 600) -> str:
        pairs = [str(path) for pair in (mounts or {}).items() for path in pair]
        return run("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, "enter", self.folder, command,
                   *pairs, timeout=timeout)
