"""What needs privilege, read by the gatherer for an exporter that has none."""
import json
import re
import shlex
import struct
import subprocess

import pytest

from harness import BUILD, RDMAWATCH, wait_for
from harness.exporter import get
from hosts import modules

FOLDER = "/run/gathered"
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
CAGE = f"LD_PRELOAD={BUILD}/tests/lib/libcage.so RDMAWATCH_CAGE=/run/out/module"


@pytest.fixture
def guest(lab):
    guest = lab.guests[0]
    guest.run(f"cp {RDMAWATCH} /run/rdmawatch-copy")
    (lab.folder / "module").write_bytes(modules.sff8636())
    yield guest
    guest.run(f"dmesg --clear; rm -rf {FOLDER} /run/rdmawatch-copy")


def start_both(guest):
    gatherer = guest.start(f"{CAGE} {RDMAWATCH} gather {FOLDER}", "/run/out/gather.log")
    wait_for(lambda: guest.attempt(f"ls {FOLDER}/modules.gathered {FOLDER}/pcie-settings")[0] == 0, "the gatherer")
    guest.start(f"{NOBODY} /run/rdmawatch-copy --no-probes --path.gathered={FOLDER}", f"/run/out/{guest.name}.log")
    guest.wait_until_ready()
    wait_for(lambda: guest.metrics().value("collector_success", collector="kernel_log") == 1, "its first file")
    return gatherer


def test_a_logged_line_is_a_finding_and_a_dead_gatherer_is_not_health(guest):
    guest.run("echo '<3>infiniband rxe0: HMC Error from before the start' >/dev/kmsg")
    gatherer = start_both(guest)
    status = guest.status()
    assert status["status"] == "ok" and "lacking" not in status
    assert status["ports"][0]["modules"][0]["serial"] == "AO2600018"
    assert guest.metrics().select("pcie_max_payload_bytes")
    assert "rdmawatch\"" not in guest.run("ss --listening --processes --all --tcp --udp --unix")

    guest.kill(gatherer)
    wait_for(lambda: guest.status()["status"] == "unknown", "the files to go stale", every=1)
    [blind] = guest.status()["findings"]
    assert blind["cause"] == "not_watched" and "kernel_log" in blind["evidence"][0]
    assert guest.metrics().value("collector_success", collector="kernel_log") == 0

    guest.start(f"{RDMAWATCH} gather {FOLDER}")
    wait_for(lambda: guest.status()["status"] == "ok", "the gatherer to be back")
    guest.run("echo '<3>infiniband rxe0: critical PE Error <b>' >/dev/kmsg")
    [fault] = wait_for(guest.findings, "driver_fault")
    assert (fault["cause"], fault["severity"], fault["device"]) == ("driver_fault", "critical", "rxe0")
    assert len(fault["evidence"]) == 1 and "critical PE Error <b>" in fault["evidence"][0]


def test_a_crashing_program_cannot_pass_for_a_driver(guest):
    start_both(guest)
    [(link, _)] = guest.metrics().select("pcie_link_info")
    # The kernel names the file in which the fault is, so that must be the program's own.
    (guest.folder / "crash.c").write_text("int main(void) { return *(volatile int*)0; }")
    subprocess.run(["gcc", "-o", guest.folder / "crash", guest.folder / "crash.c"], check=True)
    for name in (f"HMC Error {link['lower']}", "x\ninfiniband rxe0: HMC Error"):
        path = shlex.quote(f"/run/{name}")
        guest.run(f"cp /run/out/crash {path}; {NOBODY} {path} || true; rm {path}")
    assert guest.run("dmesg").count("HMC Error") >= 3
    guest.run("echo '<3>infiniband rxe0: rcfw timedout' >/dev/kmsg")
    [fault] = wait_for(guest.findings, "the driver's own line")
    assert fault["severity"] == "warning" and len(fault["evidence"]) == 1


@pytest.mark.release
def test_the_gatherer_outlives_a_hangup_and_a_file_that_it_never_wrote_is_not_health(guest):
    guest.run(f"mkdir {FOLDER}; mount -t tmpfs -o size=4k,mode=755 full {FOLDER}; echo full >{FOLDER}/other")
    try:
        gatherer = guest.start(f"{RDMAWATCH} gather {FOLDER}", "/run/out/gather.log")
        wait_for(lambda: "No space left" in (guest.folder / "gather.log").read_text(), "it to fail")
        guest.start(f"{NOBODY} /run/rdmawatch-copy --no-probes --path.gathered={FOLDER}")
        guest.wait_until_ready()
        wait_for(lambda: any("kernel_log" in each["evidence"][0] for each in guest.status()["findings"]), "not_watched")
        guest.run(f"kill -HUP {gatherer}; mount -o remount,size=1m {FOLDER}")
        wait_for(lambda: guest.status()["status"] == "ok", "the files to be written", 90, 1)
    finally:
        guest.run(f"umount --lazy {FOLDER}")


def test_an_injected_pcie_error_is_a_finding_and_a_capture_keeps_it(lab, guest, start_exporter):
    start_both(guest)
    [(link, _)] = guest.metrics().select("pcie_link_info")
    domain, bus, slot, function = (int(part, 16) for part in re.split("[:.]", link["upper"]))
    completion_timeout = 1 << 14
    (lab.folder / "error").write_bytes(struct.pack("3B7I", bus, slot, function, completion_timeout, *[0] * 5, domain))
    guest.run("cat /run/out/error >/dev/aer_inject")

    def evidence_of(exporter):
        faults = {each["cause"]: each for each in exporter.findings()}
        return "driver_fault" in faults and "recovery failed" in str(faults) and faults

    faults = wait_for(lambda: evidence_of(guest), "driver_fault")
    # The kernel says that recovery has failed because virtio has no handler. The link works on.
    assert faults["driver_fault"]["severity"] == "warning"
    assert any("(Non-Fatal)" in line for line in faults["driver_fault"]["evidence"])

    guest.run(f"{RDMAWATCH} capture /run/out/gathered --path.gathered={FOLDER}")
    folder = lab.folder / "gathered"
    replay = start_exporter("--no-probes", f"--path.sysfs={folder}/sys", f"--path.ethtool={folder}/ethtool",
                            f"--path.procfs={folder}/proc")
    wait_for(lambda: evidence_of(replay), "the same from the capture")
    for name in ("kernel_log_faults_total", "module_info", "module_receive_power_watts", "port_setting_info"):
        assert replay.metrics().select(name) == guest.metrics().select(name) != []


def test_a_hostile_advert_stays_text_on_its_way_through_the_gatherer(lab, guest):
    def field(kind, value):
        return struct.pack(">H", kind << 9 | len(value)) + value

    start_both(guest)
    name = b'<img src=x>"\n9/switch: forged\x1b[2J\xff'
    frame = (bytes.fromhex("0180c200000e 020000000009 88cc") + field(1, b"\7id") + field(2, b"\5" + name)
             + field(3, b"\0\x78") + field(5, name) + field(0, b""))
    send = f"import socket; socket.socket(17, 3).sendto(bytes.fromhex('{frame.hex()}'), ('wire', 0))"
    wait_for(lambda: guest.status()["ports"][0].get("neighbors"), "the gatherer to listen")
    lab.guests[1].run(f'python3 -IS -c "{send}"')
    wait_for(lambda: guest.metrics().select("port_neighbor_info"), "the advert")
    [neighbor] = guest.status()["ports"][0]["neighbors"]
    assert neighbor["switch"] == neighbor["switch_port"] == '<img src=x>"\ufffd9/switch: forged\ufffd[2J\ufffd'
    assert "&#60;img" in get(guest.url) and "<img" not in get(guest.url)


def test_without_privilege_it_says_what_it_lacks(guest):
    code, said = guest.attempt(f"{NOBODY} /run/rdmawatch-copy gather {FOLDER} --no-collector.pcie")
    assert code == 1 and "needs CAP_NET_ADMIN; grant that, or pass --no-collector.modules" in said
    said = guest.run(f"{NOBODY} /run/rdmawatch-copy check --no-probes --window=100ms")
    assert "for want of privilege: transceivers, the kernel log" in said


def figures_of_ethtool(text):
    def numbers(name, unit):
        found = re.findall(rf"^\t(?:{name}) *: *(-?[\d.]+) {unit}", text, re.MULTILINE)
        return [float(value) for value in found]

    def limits(name, unit):
        return numbers(f"{name} low warning threshold", unit) + numbers(f"{name} high warning threshold", unit)

    lane = r" ?(?:\(Channel \d\))?"
    return {**{key: re.search(rf"Vendor {name} *: (.*)", text)[1].strip()
               for key, name in (("vendor", "name"), ("part", "PN"), ("serial", "SN"))},
            "celsius": numbers("Module temperature", "degrees"),
            "received": numbers(f"(?:Receiver|Rcvr) signal (?:OMA|av.* power){lane}", "mW"),
            "sent": numbers(f"(?:Laser output power|Transmit avg optical power){lane}", "mW"),
            "temperature_limits_celsius": limits("Module temperature", "degrees"),
            "receive_limits_watts": limits("Laser rx power", "mW"),
            "transmit_limits_watts": limits("Laser output power", "mW")}


def assert_decoded_as_by_ethtool(guest, image):
    (guest.folder / "module").write_bytes(image)
    printed = guest.run(f"{CAGE} ethtool -m wire")
    _, answer = guest.attempt(f"{CAGE} {RDMAWATCH} check --no-probes --window=100ms --json 2>/dev/null")
    [module] = json.loads(answer)["ports"][0]["modules"]
    ours = {key: module[key] for key in ("vendor", "part", "serial")}
    ours["celsius"] = [module["temperature_celsius"]] if "temperature_celsius" in module else []
    for name, key in (("received", "receive_watts"), ("sent", "transmit_watts")):
        ours[name] = [1000 * lane[key] for lane in module.get("lanes", []) if key in lane]
    for key in ("temperature_limits_celsius", "receive_limits_watts", "transmit_limits_watts"):
        scale = 1 if "celsius" in key else 1000
        ours[key] = [scale * module[key][end] for end in ("low", "high") if key in module]
    for key, theirs in figures_of_ethtool(printed).items():
        # ethtool prints a light of 0 for a cable that has none.
        if "Copper cable" in printed and key in ("received", "sent") and not any(theirs):
            theirs = []
        assert ours[key] == pytest.approx(theirs, abs=0.006 if "celsius" in key else 0.00011), f"{key}\n{printed}"
    return ours


@pytest.mark.parametrize("make, lanes", [(modules.cmis, 8), (modules.sff8636, 4), (modules.sff8472, 1)])
def test_a_module_made_from_its_specification_decodes_as_by_ethtool(guest, make, lanes):
    figures = assert_decoded_as_by_ethtool(guest, make())
    assert all(figures.values()) and len(figures["received"]) == lanes


@pytest.mark.parametrize("name", ["sff8472-1", "sff8472-2", "sff8472-3", "sff8636-1", "sff8636-2"])
def test_a_public_module_decodes_as_by_ethtool(guest, shared, name):
    assert_decoded_as_by_ethtool(guest, (shared / f"samples/eeprom/{name}.bin").read_bytes())
