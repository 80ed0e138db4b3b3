import os
import shutil
from pathlib import Path

import pytest

from deploy import DEPLOY, run
from deploy.containers import Node
from deploy.roots import base
from harness import ROOT


@pytest.fixture
def make_node(lab):
    nodes = []

    def make(guest, archive=None):
        node = Node(guest, archive)
        nodes.append(node)
        return node

    yield make
    for node in nodes:
        node.close()


class Builder:
    """buildah with a store of its own. It needs no engine and no registry."""

    def __init__(self, folder):
        self.flags = (f"--root={folder}/store", f"--runroot={folder}/run", "--storage-driver=vfs")

    def __call__(self, *arguments):
        return run("buildah", *self.flags, *arguments, timeout=3600).strip()

    def build(self, suite, *flags):
        container = self("from", "scratch")
        self("add", container, base(suite), "/")
        self("commit", "--rm", container, f"localhost/{suite}")
        self("build", "--isolation=chroot", "--pull-never", f"--build-arg=BASE=localhost/{suite}",
             f"--file={DEPLOY}/Containerfile", *flags, ROOT)


@pytest.fixture(scope="session")
def buildah(tmp_path_factory):
    folder = tmp_path_factory.mktemp("buildah")
    yield Builder(folder)
    shutil.rmtree(folder)


def built_package(buildah, suite, folder):
    """From the image's build stage, unless the folder that RDMAWATCH_PACKAGES names has it from an earlier run."""
    kept = Path(os.environ.get("RDMAWATCH_PACKAGES", folder)) / suite
    if not kept.exists():
        buildah.build(suite, "--target=package", f"--output={kept}")
    return next(kept.glob("rdmawatch_*.deb"))


@pytest.fixture(scope="session")
def package(buildah, tmp_path_factory):
    return built_package(buildah, "bookworm", tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="session")
def image(buildah, tmp_path_factory):
    """Builds localhost/rdmawatch, and returns its file system as a container gets it."""
    package = built_package(buildah, "trixie", tmp_path_factory.mktemp("package"))
    buildah.build("trixie", f"--build-context=package={package.parent}", "--tag=localhost/rdmawatch")
    return Path(buildah("mount", buildah("from", "--pull-never", "localhost/rdmawatch")))
