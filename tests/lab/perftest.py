"""Debian's perftest between the guests."""
import re

from lab.guests import Guest


def figures(server: Guest, client: Guest, command: str) -> list[float]:
    """Runs a test with a fixed count of iterations, and returns the client's row of results."""
    # Its default time-out is too short for the queue.
    command += " -d rxe0 -F -u 18"
    pid = server.start(command)
    server.run("until ss -ltn | grep -q :18515; do sleep 0.1; done")
    output = client.run(f"{command} {server.ip}", 120)
    server.kill(pid)
    row = re.search(r"^ *\d+([ \t]+[\d.]+){4,}[ \t]*$", output, re.MULTILINE)
    assert row, output
    return [float(figure) for figure in row[0].split()]


def perftest_megabits(server: Guest, client: Guest, command: str) -> float:
    # Its Gb/s column has too few digits for this link.
    size, _, _, _, millions_per_second = figures(server, client, command)
    return size * millions_per_second * 8


def perftest_round_trip(server: Guest, client: Guest) -> float:
    """The median, in seconds. A read is timed from its post to its completion; ib_write_lat is a ping-pong."""
    return figures(server, client, "ib_read_lat -s 8 -n 200")[4] * 1e-6
