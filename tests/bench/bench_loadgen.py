"""rdmawatch-load beside perftest on the lab's shaped link; then duplex, the rate limit and each way of waiting."""
from bench.comparison import WITHIN_5_PERCENT, compared, verdict
from lab.faults import heal
from lab.guests import Lab
from lab.load import load, megabits_of, serve
from lab.perftest import perftest_megabits

ROUNDS = 3


def main() -> None:
    with Lab() as lab:
        server, client = lab
        lab.each(heal)
        serve(server)

        def ours(flags: str) -> float:
            return megabits_of(load(client, f"run {server.ip} --size=64KiB --depth=8 --duration=1.5s {flags}"))

        for operation in ("write", "read", "send"):
            pairs = [(ours(f"--op={operation}"),
                      perftest_megabits(server, client, f"ib_{operation}_bw -s 65536 -t 8 -n 64"))
                     for _ in range(ROUNDS)]
            print(f"{operation}:", compared(pairs, ("rdmawatch-load", f"ib_{operation}_bw"), "Mb/s", WITHIN_5_PERCENT),
                  flush=True)
        print("duplex to one way:", verdict([ours("--duplex") / ours("") for _ in range(ROUNDS)], (1.8, 2.1)),
              flush=True)
        print("achieved to limit, at 2, 5 and 10 Mb/s:",
              verdict([ours(f"--rate={limit}Mb/s --size=8KiB") / limit for limit in (2, 5, 10)], WITHIN_5_PERCENT))
        for wait in ("poll", "hybrid", "events"):
            result = load(client, f"run {server.ip} --duration=2s --wait={wait}")
            print(f"--wait={wait}: {megabits_of(result):.2f} Mb/s, "
                  f"{result['cpu_seconds'] / result['seconds']:.0%} CPU, "
                  f"{result['context_switches']} context switches, {result['host_interrupts']:.0f} interrupts, "
                  f"{result['polls']} polls, {result['empty_polls']} empty")
