"""Runs inside a guest: a shared RDMA device plugin, which hands rxe0 to every pod that asks the kubelet for it."""
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

FOLDER = "/var/lib/kubelet/device-plugins"
DEVICE = b"/dev/infiniband/uverbs0"


def fields(*numbered: tuple[int, bytes]) -> bytes:
    """A protobuf message of the kubelet's v1beta1 interface, all of whose fields here are short strings or messages."""
    assert all(len(value) < 128 for _, value in numbered)
    return b"".join(bytes((number << 3 | 2, len(value))) + value for number, value in numbered)


def list_and_watch(_request: bytes, _context: object) -> Iterator[bytes]:
    yield fields(*((1, fields((1, b"share%d" % number), (2, b"Healthy"))) for number in range(8)))
    threading.Event().wait()


def answer(message: bytes) -> Callable[[bytes, object], bytes]:
    return lambda _request, _context: message


def main(resource: str) -> None:
    # By name, since only the tests that start this have it installed.
    grpc = importlib.import_module("grpc")
    one_device = fields((1, fields((3, fields((1, DEVICE), (2, DEVICE), (3, b"rwm"))))))
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(answer(b"")),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(answer(one_device))})])
    server.add_insecure_port(f"unix://{FOLDER}/rdma.sock")
    server.start()
    channel = grpc.insecure_channel(f"unix://{FOLDER}/kubelet.sock", [("grpc.default_authority", "localhost")])
    channel.unary_unary("/v1beta1.Registration/Register")(
        fields((1, b"v1beta1"), (2, b"rdma.sock"), (3, resource.encode())), timeout=120, wait_for_ready=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main(sys.argv[1])
