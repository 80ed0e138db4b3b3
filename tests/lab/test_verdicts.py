"""On real verbs: a check that tested nothing is not ok, and an unusual but healthy port raises nothing."""
import json
import shlex

import pytest

from harness import RDMAWATCH, wait_for
from lab.faults import FAULTS, LINK_RATE, heal
from lab.probing import QUICK, next_run, runs

pytestmark = pytest.mark.full


def check(guest, *flags, before=""):
    """Its exit code and its status. `before` runs in a mount namespace of the check's own."""
    command = shlex.join([str(RDMAWATCH), "check", "--json", "--window=300ms", *flags])
    code, _ = guest.attempt(shlex.join(["unshare", "-m", "sh", "-ec", f"{before}\n{command} >/run/out/status"]), 180)
    return code, json.loads((guest.folder / "status").read_text())


def reasons(status):
    return {probe.get("reason") for probe in status["ports"][0]["probes"]}


@pytest.mark.parametrize("before, reason", [
    ("mount -t tmpfs none /dev/infiniband", "no_permission"),
    ("mount -t tmpfs none /dev/infiniband; touch /dev/infiniband/uverbs9", "not_granted"),
    ("mount -t tmpfs none /etc/libibverbs.d", "no_driver")])
def test_a_check_that_cannot_open_the_device_is_unknown(lab, before, reason):
    code, status = check(lab.guests[0], before=before)
    assert (code, reasons(status)) == (3, {reason})
    assert [finding["cause"] for finding in status["findings"]] == ["not_probed"]
    assert check(lab.guests[0], "--no-probes", before=before)[0] == 0


def test_a_check_with_no_matching_port_is_unknown(lab):
    first, second = lab.guests
    first.start_exporter(first.peer_flags()[0], config={"ports": [{"device": "rxe0", "fabric": "storage"}]})
    code, status = check(second, *second.peer_flags())
    assert (code, [finding["cause"] for finding in status["findings"]]) == (3, ["not_probed"])


def test_a_half_rate_link_fails_every_check_although_the_peers_budget_is_spent(lab):
    first, second = lab.guests
    lab.each(heal)
    first.start_exporter(first.peer_flags()[0], f"--expect-rate={LINK_RATE}",
                         config={"probe": {"quiet_period": "1s"}})
    FAULTS["slow-link"].apply(second)
    for _ in range(3):
        code, status = check(second, *second.peer_flags(), f"--expect-rate={LINK_RATE}")
        assert (code, [finding["cause"] for finding in status["findings"]]) == (1, ["below_ceiling"])


def test_a_pods_macvlan_address_is_not_taken_for_the_hosts(lab):
    def add_pod(guest):
        # The pods' addresses have a longer prefix in common than the hosts' have.
        guest.run(f"""ip netns add pod; ip link add pod0 link wire up type macvlan; ip link set pod0 netns pod
            ip -n pod addr add 203.0.113.{int(guest.ip[-1]) + 1}/24 dev pod0; ip -n pod link set pod0 up""")
        wait_for(lambda: guest.attempt("grep -qs ffff:cb00:71 /sys/class/infiniband/rxe0/ports/1/gids/*")[0] == 0
                 or "203.0.113" in guest.run("ibv_devinfo -v"), "the pod's GID")

    first, second = lab.guests
    try:
        lab.each(add_pod)
        first.start_exporter(first.peer_flags()[0], config=QUICK)
        second.start_exporter("--probe.interval=1s", *second.peer_flags(), config=QUICK)
        next_run(second, "read", "guest1")
        assert second.metrics().total("probe_runs_total", result="failed") == 0
    finally:
        lab.each(lambda guest: guest.attempt("ip -n pod link del pod0; ip netns del pod"))


def test_a_rail_in_a_vrf_fails_no_probe(lab):
    guest = lab.guests[0]
    try:
        guest.run("ip link add red up type vrf table 10; ip link set wire master red")
        guest.repair()
        guest.start_exporter("--probe.interval=1s", config=QUICK)
        wait_for(lambda: guest.metrics().total("probe_runs_total", probe="read") > 1, "two rounds", 120, 0.5)
        assert runs(guest, "latency", result="failed") == 0 and guest.findings() == [], guest.status()
    finally:
        guest.attempt("ip link set wire nomaster; ip link del red")
