"""The lab itself."""
import pytest

from lab.guests import GuestStopped


def test_the_kernel_is_not_offered_the_instruction_that_qemu_gets_wrong(lab):
    for guest in lab:
        flags = guest.run("grep ^flags /proc/cpuinfo").split()
        assert "sse2" in flags and "cx16" not in flags


@pytest.mark.full
def test_a_panic_is_reported_with_its_cause_and_spares_later_tests(lab):
    with pytest.raises(GuestStopped, match="guest2 has stopped(?s:.*)sysrq triggered crash"):
        lab.guests[1].run("echo c > /proc/sysrq-trigger")
    with pytest.raises(GuestStopped, match="sysrq triggered crash"):
        lab.reset_or_reboot()
    assert lab.each(lambda guest: guest.run("ls /sys/class/infiniband")) == ["rxe0\n"] * 2


def test_a_guest_keeps_running_while_it_sends_to_a_link_that_is_down(lab):
    sender, receiver = lab
    sender.run(f"ip neigh replace {receiver.ip} lladdr 52:54:00:00:00:02 dev wire nud reachable")
    receiver.run("ip link set wire down")
    _, report = sender.attempt(f"busybox ping -q -i 0.001 -c 500 -w 3 -s 4000 {receiver.ip}")
    assert "No buffer space available" in report, "the cable never filled"
