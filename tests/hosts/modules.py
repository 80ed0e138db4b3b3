"""Transceivers' memory, made from SFF-8472, SFF-8636 and CMIS 5, and laid out as `ethtool -m raw on` has it."""
import struct

# High alarm, low alarm, high warning, low warning: in 1/256 of a degree, and in units of 0.1 microwatts.
CELSIUS = struct.pack(">4h", 80 * 256, -10 * 256, 75 * 256, -5 * 256)
RECEIVE = struct.pack(">4H", 35481, 1023, 25119, 2042)
TRANSMIT = struct.pack(">4H", 31623, 2570, 25119, 5129)


def memory(size: int, parts: dict[int, bytes]) -> bytes:
    image = bytearray(size)
    for offset, part in parts.items():
        image[offset:offset + len(part)] = part
    return bytes(image)


def words(*values: int) -> bytes:
    return struct.pack(f">{len(values)}H", *values)


def upper(page: int, offset: int) -> int:
    return 128 * page + offset


def cmis() -> bytes:
    """A QSFP-DD with eight lanes, the last of which gets too little light."""
    return memory(upper(0x11, 256), {
        0: bytes([0x18, 0x50, 0x00, 0x06]), 14: words(47 * 256 + 128, 33000), 85: b"\x02",
        128: b"\x18" + b"ACME OPTICS".ljust(16), 148: b"QDD-400G-SR8".ljust(16), 166: b"AO2600017".ljust(16),
        upper(1, 159): bytes([0x03, 0x07]),
        upper(2, 128): CELSIUS, upper(2, 176): TRANSMIT, upper(2, 192): RECEIVE,
        upper(0x11, 154): words(*range(12000, 12800, 100)), upper(0x11, 170): words(*[3500] * 8),
        upper(0x11, 186): words(*range(9000, 9700, 100), 1500)})


def sff8636() -> bytes:
    return memory(upper(3, 256), {
        0: bytes([0x11, 0x08, 0x00]), 22: words(38 * 256 + 64), 26: words(33000), 34: words(8100, 8200, 8300, 8400),
        42: words(*[3500] * 4), 50: words(9100, 9200, 9300, 9400),
        128: b"\x11", 148: b"ACME OPTICS".ljust(16), 168: b"Q28-100G-SR4".ljust(16), 196: b"AO2600018".ljust(16),
        220: b"\x0c", upper(3, 128): CELSIUS, upper(3, 176): RECEIVE, upper(3, 192): TRANSMIT})


def sff8472() -> bytes:
    """It is calibrated externally: it gives raw figures, and the constants to correct them by."""
    return memory(512, {
        0: b"\x03\x04", 20: b"ACME OPTICS".ljust(16), 40: b"S28-25G-SR".ljust(16), 68: b"AO2600019".ljust(16),
        92: b"\x58\x80\x08", 256: CELSIUS, 256 + 24: TRANSMIT, 256 + 32: RECEIVE,
        256 + 68: struct.pack(">2f", 1.5, 100), 256 + 76: words(256, 0, 384, 50, 256, 512, 256, 0),
        256 + 96: words(40 * 256, 33000, 3500, 6000, 5000)})
