"""Badly behaved HTTP clients, for a listener on loopback."""
import contextlib
import socket
import ssl
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Manner:
    opening: bytes = b""
    drip: bytes = b""  # sent every `pause`
    sip: int = 0  # bytes read every `pause`
    pause: float = 0.5
    idle_after: int = 10**6  # pauses


def hold(port: int, manner: Manner, context: ssl.SSLContext | None, stop: threading.Event) -> bool:
    """Keeps one connection until the server ends it, which gives True, or until told to stop."""
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        connection.settimeout(20)
        try:
            connection.connect(("127.0.0.1", port))
            if context:
                connection = stack.enter_context(context.wrap_socket(connection, server_hostname="127.0.0.1"))
            connection.sendall(manner.opening)
            connection.setblocking(False)
            pauses = 0
            while not stop.wait(manner.pause):
                if manner.drip and (pauses := pauses + 1) <= manner.idle_after:
                    connection.send(manner.drip)
                with contextlib.suppress(BlockingIOError, ssl.SSLWantReadError):
                    if not connection.recv(manner.sip or 65536):
                        return True
        except OSError:
            return True
    return False


@contextlib.contextmanager
def crowd(port: int, manner: Manner, context: ssl.SSLContext | None = None, size: int = 100) -> Iterator[None]:
    """Each client comes back when it is dropped, up to 50 times."""
    stop = threading.Event()

    def persist() -> None:
        for _ in range(50):
            if not hold(port, manner, context, stop):
                return

    clients = [threading.Thread(target=persist) for _ in range(size)]
    for client in clients:
        client.start()
    try:
        yield
    finally:
        stop.set()
        for client in clients:
            client.join()


def manners(path: str) -> dict[str, Manner]:
    """`path` is one that the listener serves."""
    post = f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n".encode()
    return {"idle": Manner(),
            "dripping headers": Manner(b"GET / HTTP/1.1\r\nA: ", drip=b"a"),
            "dripping, then idle": Manner(b"GET / HTTP/1.1\r\nA: ", drip=b"a", pause=0.6, idle_after=3),
            "dripping a body": Manner(post % 60_000, drip=b"a"),
            "dripping a refused body": Manner(post % 10**9, drip=b"a"),
            "reading slowly": Manner(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode(), sip=1024)}
