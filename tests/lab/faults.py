"""The faults that the demo offers and the tests use. Each is put on the second guest's side of the cable."""
from collections.abc import Callable
from typing import NamedTuple

from lab.guests import Guest

# Emulation's own speed varies twofold, so a figure means something only on a link that is shaped below it.
LINK_RATE = "20Mb/s"
HEALTHY = "tbf rate 20mbit burst 16k limit 8m"


class Fault(NamedTuple):
    about: str
    cause: str
    apply: Callable[[Guest], object]


FAULTS = {
    "shallow-buffer": Fault("a switch buffer too small for large reads", "large_transfer_collapse",
                            lambda guest: guest.shape("tbf rate 20mbit burst 16k limit 80k")),
    "loss": Fault("2% of packets lost", "packet_loss",
                  lambda guest: guest.shape("netem rate 20mbit loss 2% limit 5000")),
    "slow-link": Fault("a path that carries half its rate", "below_ceiling",
                       lambda guest: guest.shape("tbf rate 10mbit burst 16k limit 8m")),
    "link-down": Fault("the link goes down", "port_down", lambda guest: guest.run("ip link set wire down")),
}


def heal(guest: Guest) -> None:
    guest.repair()
    guest.shape(HEALTHY)
