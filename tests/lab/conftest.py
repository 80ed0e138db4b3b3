import pytest

from lab import image
from lab.cards import CardLab


@pytest.fixture(scope="package")
def booted_cards():
    with CardLab() as lab:
        yield lab


@pytest.fixture
def cards(booted_cards):
    """Two nodes, each with a RoCE and an InfiniBand card. A test mends what it breaks; its programs are ended."""
    yield booted_cards
    for node in booted_cards.pids:
        print(f"--- node{node}\n{booted_cards.log_of(node)[-6000:]}")
    print(booted_cards.guest.run("dmesg | tail -40"))
    booted_cards.stop_all()


@pytest.fixture
def with_new_rdma_core():
    """Debian 12's libefa cannot write, and its libmlx5 has no call for Data Direct."""
    libraries = image.CACHE.parent / "rdma-core/lib"
    if not libraries.exists():
        pytest.skip("needs rdma-core 54 or later, which `./run test --release` fetches")
    return f"env LD_LIBRARY_PATH={libraries}"
