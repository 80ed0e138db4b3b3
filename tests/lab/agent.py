"""Runs inside a guest: takes shell commands from the host over a virtio serial port, one JSON line each."""
import json
import os
import signal
import subprocess

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": "/run", "HOME": "/run"}


def run(command: str, seconds: float) -> tuple[int, str]:
    with subprocess.Popen(["/bin/sh", "-ec", command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, env=ENVIRONMENT, cwd="/run", start_new_session=True) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired as late:
            os.killpg(process.pid, signal.SIGKILL)
            return 124, (late.output or b"").decode(errors="replace") + f"\n(no end after {seconds} s)"
        return process.returncode, output.decode(errors="replace")


def main() -> None:
    port = os.open("/dev/" + os.listdir("/sys/class/virtio-ports")[0], os.O_RDWR)
    with open(port, "rb") as requests, open(os.dup(port), "wb") as answers:
        for line in requests:
            answers.write(json.dumps(run(*json.loads(line))).encode() + b"\n")
            answers.flush()


if __name__ == "__main__":
    main()
