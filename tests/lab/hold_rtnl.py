"""Holds the kernel's RTNL lock for some seconds, as a slow driver would. For a lab guest only.

An ethtool request copies its answer to the caller under that lock. Here the answer goes to a page that
userfaultfd keeps missing.
"""
import ctypes
import fcntl
import mmap
import os
import socket
import struct
import sys
import threading

USERFAULTFD, UFFDIO_API, UFFDIO_REGISTER = 323, 0xC018AA3F, 0xC020AA00
SIOCETHTOOL, ETHTOOL_GLINK = 0x8946, 0xA


def hold(seconds: float) -> None:
    faults = ctypes.CDLL(None).syscall(USERFAULTFD, os.O_CLOEXEC)
    fcntl.ioctl(faults, UFFDIO_API, bytearray(struct.pack("3Q", 0xAA, 0, 0)))
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    missing = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
    struct.pack_into("I", pages, mmap.PAGESIZE - 4, ETHTOOL_GLINK)
    fcntl.ioctl(faults, UFFDIO_REGISTER, bytearray(struct.pack("4Q", missing, mmap.PAGESIZE, 1, 0)))
    threading.Timer(seconds, os.close, [faults]).start()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, SIOCETHTOOL, struct.pack("16sQ16x", b"lo", missing - 4))


if __name__ == "__main__":
    hold(float(sys.argv[1]))
