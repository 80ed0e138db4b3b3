"""Builds what a guest boots from: Debian's kernel, unpacked but never installed, and a small initramfs."""
import fcntl
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rdmawatch/lab"
INIT = Path(__file__).with_name("init.sh")
KERNELS = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
MODULES = """virtio_pci virtio_net virtio_console 9pnet_virtio 9p crc32_generic rdma_rxe rdma_ucm dummy 8021q bonding
macvlan vrf ifb sch_ingress sch_netem sch_tbf cls_matchall cls_u32 act_mirred act_gact aer_inject veth
overlay""".split()


def output(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")
    return done.stdout


def unpack_kernel(series: str, into: Path) -> None:
    depends = subprocess.run(["apt-cache", "depends", KERNELS[series]], capture_output=True, text=True).stdout
    package = re.search(r"Depends: (linux-image\S+)", depends)
    if not package:
        raise RuntimeError(f"apt does not know {KERNELS[series]}; it is in Debian 12's security suite. "
                           "Run apt-get update, or set RDMAWATCH_LAB_KERNEL=6.1")
    print(f"Downloading {package[1]} for the guests (it is unpacked, not installed)", flush=True)
    output("apt-get", "download", package[1], cwd=into)
    output("dpkg", "-x", next(into.glob("*.deb")), into)


def pack_initramfs(root: Path, target: Path) -> None:
    version = next((root / "lib/modules").iterdir()).name
    output("/sbin/depmod", "-b", root, version)
    plan = output("/sbin/modprobe", "-d", root, "-S", version, "--show-depends", "-a", *MODULES)
    tree = root / "initramfs"
    for folder in ("bin", "modules", "host", "proc"):
        (tree / folder).mkdir(parents=True)
    for order, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.MULTILINE))):
        content = Path(module).read_bytes()
        (tree / f"modules/{order:03}.ko").write_bytes(lzma.decompress(content) if module.endswith(".xz") else content)
    shutil.copy("/bin/busybox", tree / "bin")
    (tree / "bin/sh").symlink_to("busybox")
    shutil.copy(INIT, tree / "init")
    (tree / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    with target.open("wb") as archive:
        subprocess.run(["cpio", "--quiet", "-o", "-H", "newc"], input=names.encode(), stdout=archive, cwd=tree,
                       check=True)


def prepare(series: str) -> Path:
    """Returns a cached folder with `kernel` and `initramfs`."""
    recipe = hashlib.sha256(INIT.read_bytes() + " ".join(MODULES).encode()).hexdigest()[:12]
    folder = CACHE / f"{series}-{recipe}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        # Guests that start together would each build it.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                root, result = Path(scratch), Path(scratch) / "result"
                result.mkdir()
                unpack_kernel(series, root)
                shutil.copy(next(root.glob("boot/vmlinuz-*")), result / "kernel")
                pack_initramfs(root, result / "initramfs")
                result.rename(folder)
    return folder
