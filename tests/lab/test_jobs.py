"""Rings of real queue pairs under Slurm's cgroups, and what `fleet status --workload` says when they stop."""
import json
import time

import pytest

from harness import BUILD, wait_for
from lab.fabric import Fabric


class Ring:
    """A job with a rank on each of these nodes, and on the first two a side process that only sleeps."""

    def __init__(self, fabric, name, nodes, *manners):
        self.fabric, self.name, self.folder = fabric, name, f"/run/ring{name}"
        cgroup = f"/run/cgroup/system.slice/slurmstepd.scope/job_{name}/step_0"
        fabric.guest.run(f"""mkdir -p /run/cgroup {self.folder}
            mountpoint -q /run/cgroup || mount -t cgroup2 none /run/cgroup
            mkdir -p {cgroup}; cd {self.folder}; touch started {' '.join(manners)}""")

        def start(node, rank, size):
            return fabric.guest.start(f"sh -c 'echo $$ >{cgroup}/cgroup.procs; "
                                      f"exec {BUILD}/tests/bin/ring_rank node{node} {self.folder} {rank} {size}'")

        self.ranks = {node: start(node, rank, len(nodes)) for rank, node in enumerate(nodes)}
        self.sleepers = [start(node, 0, 0) for node in nodes[:2]]

    def runs(self):
        return [run for node in self.ranks for run in self.fabric.nodes[node].status().get("workloads", [])
                if run["name"] == self.name and "end_seconds" not in run]

    def await_traffic(self):
        def sends():
            runs = self.runs()
            return len(runs) == len(self.ranks) and all(
                run.get("was_sending") and run["last_sent_seconds"] > since for run in runs)

        since = int(self.fabric.guest.run("date +%s")) + 2
        wait_for(sends, f"job {self.name} to send", 90, 3)

    def pause(self, paused):
        self.fabric.guest.run(f"{'touch' if paused else 'rm'} {self.folder}/pause")

    def verdict(self):
        done = self.fabric.fleet_status(f"--workload={self.name}", "--json")
        verdict = json.loads(done.stdout)["workload"]
        return verdict | {"exit": done.returncode}


def names_path(verdict, sender, receiver, failed):
    """In so small a ring, another rank may have sent just as much, and is named too."""
    return any(path["failed"] == failed and sender in [end["node"] for end in path["from"]]
               and receiver in [end["node"] for end in path["to"]] for path in verdict["paths"])


@pytest.mark.release
def test_each_way_to_stop_gets_its_verdict_within_three_minutes():
    """No probe runs, so the verdicts rest on the job's own queue pairs and processes."""
    with Fabric(each=5) as fabric:
        for node in fabric.nodes:
            fabric.start(node, "--no-probes", peers=False)
        checkpoints = Ring(fabric, "5", [5, 10, 15])
        checkpoints.await_traffic()
        checkpoints.pause(True)
        paused = time.monotonic()
        stopped, killed, cut = (Ring(fabric, str(seat), [seat, seat + 5, seat + 10]) for seat in (1, 2, 3))
        held = Ring(fabric, "4", [4, 9, 14], "patient")
        for ring in (stopped, killed, cut, held):
            ring.await_traffic()
        assert (stopped.verdict()["verdict"], stopped.verdict()["exit"]) == ("clean", 0)
        wait_for(lambda: time.monotonic() - paused > 65, "the first checkpoint to end", 70, 1)
        checkpoints.pause(False)
        checkpoints.await_traffic()

        checkpoints.pause(True)
        fabric.guest.run(f"kill -STOP {stopped.ranks[6]}; kill -KILL {killed.ranks[12]}")
        for node in (8, 9):
            fabric.damage(fabric.cable(node), "loss 100%")
        start = time.monotonic()
        wait_for(lambda: all(run.get("stalled") for run in stopped.runs() + killed.runs() + cut.runs() + held.runs()),
                 "the stalls", 180, 5)
        verdicts = [ring.verdict() for ring in (stopped, killed, cut, held, checkpoints)]
        print(time.monotonic() - start, *verdicts, sep="\n")
        assert [(each["verdict"], each["network"], each["nodes"], each["exit"]) for each in verdicts] == [
            ("stalled", "clean", ["node6"], 1), ("stalled", "unknown", ["node12"], 1), ("hurt", "faulty", [], 1),
            ("hurt", "faulty", [], 1), ("clean", "clean", [], 0)]
        assert f"process {stopped.ranks[6]} is stopped" in verdicts[0]["summary"][0]
        assert f"process {killed.ranks[12]} ended" in verdicts[1]["summary"][0]
        assert names_path(verdicts[2], "node3", "node8", True)
        assert names_path(verdicts[3], "node4", "node9", False)
        assert "It has sent nothing for 2 min" in verdicts[4]["summary"][-1]
        assert [(each["cause"], each["severity"]) for each in fabric.nodes[1].status()["findings"]] == [
            ("job_stalled", "info")]
        assert fabric.nodes[6].gate("--gate.after=0s", "--gate.severity=warning")[0] == 0


@pytest.mark.release
def test_a_job_that_died_of_a_link_is_explained_after_the_exporters_restart(tmp_path):
    with Fabric() as fabric:
        def start_all():
            for node in fabric.nodes:
                fabric.guest.run(f"mkdir -p /run/state{node}")
                fabric.start(node, "--probe.interval=20s", f"--path.state=/run/state{node}")
            fabric.start_all()

        start_all()
        fabric.await_traces()
        ring = Ring(fabric, "4711", [1, 3, 5, 2, 4, 6], "exit")
        ring.await_traffic()
        # Which spine a connection takes is chance, so both fail towards one leaf, and one of them for longer.
        with fabric.fault(fabric.link(3, 2, up=False), "loss 100%"):
            with fabric.fault(fabric.link(3, 1, up=False), "loss 100%"):
                wait_for(lambda: len(ring.runs()) < 6, "a rank to fail", 90, 1)
            for process in [*ring.ranks.values(), *ring.sleepers]:
                fabric.guest.kill(process)
            wait_for(lambda: not ring.runs(), "the job to go", every=2)
            assert any("4711" in [each["name"] for each in finding.get("workloads", [])]
                       for node in fabric.nodes.values() for finding in node.findings())
            wait_for(lambda: [each for each in fabric.suspects() if each["kind"] == "link"], "a link", 120, 3)
        for node in fabric.nodes:
            fabric.guest.kill(fabric.pids.pop(node), "TERM")
        start_all()
        print(fabric.fleet_status("--workload=4711", f"--html={tmp_path}/job.html").stdout, tmp_path)
        answer = json.loads(fabric.fleet_status("--workload=4711", "--json").stdout)
        assert answer["workload"]["network"] == "faulty"
        assert "The job was on 6 nodes" in answer["summary"][0]
        assert "The likeliest cause is link_in_doubt" in answer["summary"][1] and "198.18.3" in answer["summary"][1]
        assert "transport_errors" in {event["name"] for event in answer["events"]}
