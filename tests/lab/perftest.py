"""Debian's perftest between the guests."""
import re

from lab.guests import Guest


def perftest_megabits(server: Guest, client: Guest, command: str) -> float:
    """Runs a bandwidth test with a fixed count of iterations, and returns the client's average in Mb/s."""
    # Its Gb/s column has too few digits for this link, and its default time-out is too short for the queue.
    command += " -d rxe0 -F -u 18"
    pid = server.start(command)
    server.run("until ss -ltn | grep -q :18515; do sleep 0.1; done")
    output = client.run(f"{command} {server.ip}", 120)
    server.kill(pid)
    row = re.search(r"^ *(\d+)\s+\d+\s+\S+\s+\S+\s+([\d.]+)\s*$", output, re.MULTILINE)
    assert row, output
    return int(row[1]) * float(row[2]) * 8
