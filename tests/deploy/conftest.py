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
        container = self("from", "scratch")
        self("add", container, base("bookworm"), "/")
        self("commit", "--rm", container, "localhost/base")

    def __call__(self, *arguments):
        return run("buildah", *self.flags, *arguments, timeout=3600).strip()

    def build(self, *flags):
        self("build", "--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base",
             f"--file={DEPLOY}/Containerfile", *flags, ROOT)


@pytest.fixture(scope="session")
def buildah(tmp_path_factory):
    folder = tmp_path_factory.mktemp("buildah")
    yield Builder(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def package(request, tmp_path_factory):
    """From the image's build stage, so one compilation serves both. RDMAWATCH_PACKAGE names a built one instead."""
    folder = tmp_path_factory.mktemp("package")
    if built := os.environ.get("RDMAWATCH_PACKAGE"):
        return Path(shutil.copy(built, folder))
    request.getfixturevalue("buildah").build("--target=package", f"--output={folder}")
    return next(folder.glob("rdmawatch_*.deb"))
