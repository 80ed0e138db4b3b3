"""Runs containers in a lab guest with runc, and stands in for the kubelet that would turn a pod into them."""
import json
import shlex
from pathlib import Path
from typing import Any

from deploy import need
from deploy.chart import RESOURCE, only, pod_of
from harness import RDMAWATCH
from lab.guests import Guest

HOME = "/run/containers"
ROOTFS = f"{HOME}/root"
RUNC = f"runc --root {HOME}/state"
EVERY_CAPABILITY = """CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP NET_BIND_SERVICE
NET_ADMIN NET_RAW IPC_LOCK SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_ADMIN SYS_NICE SYS_RESOURCE MKNOD SETFCAP
BPF SYSLOG""".split()
# A new kernel's default. Older ones, and the runtimes that they start, have 64 KiB.
MEMLOCK = 8 << 20


def mount(target: str, kind: str, *options: str, source: str | Path = "none") -> dict[str, Any]:
    return {"destination": target, "type": kind, "source": str(source), "options": options}


def bind(source: str | Path, target: str, read_only: bool = True) -> dict[str, Any]:
    return mount(target, "bind", "rbind", "rprivate", "ro" if read_only else "rw", source=source)


class Node:
    """A guest with one root file system: an archive's, or else the build's program and this machine's libraries."""

    def __init__(self, guest: Guest, archive: Path | None = None) -> None:
        need("runc")
        self.guest, self.archive, self.names = guest, archive, set[str]()
        guest.run(f"mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup; mkdir -p {ROOTFS}")
        if archive:
            guest.run(f"tar -C {ROOTFS} --numeric-owner --xattrs --xattrs-include='*' -xpf {archive}", 300)
        else:
            guest.run(f"cd {ROOTFS}; mkdir etc; ln -s usr/lib usr/lib64 .; echo multi on >etc/host.conf")

    def stop(self) -> None:
        while self.names:
            self.guest.run(f"{RUNC} delete --force {self.names.pop()}")

    def close(self) -> None:
        self.stop()
        self.guest.run(f"rm -rf {HOME} /run/rdmawatch")

    def write(self, path: str, text: str) -> None:
        self.guest.run(f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} >{path}")

    def spec(self, arguments: list[str], capabilities: list[str], devices: bool) -> dict[str, Any]:
        """As root, in the guest's network. `devices` gives it what a device plugin would: a node, and the right."""
        major, minor = map(int, self.guest.run("cat /sys/class/infiniband_verbs/uverbs0/dev").split(":"))
        verbs = {"type": "c", "major": major, "minor": minor}
        borrowed = [] if self.archive else [bind(RDMAWATCH, arguments[0]), *(
            bind(folder, folder) for folder in ("/usr/lib", "/usr/lib64", "/etc/libibverbs.d"))]
        return {
            "ociVersion": "1.0.2", "root": {"path": ROOTFS},
            "process": {"args": arguments, "cwd": "/", "user": {"uid": 0, "gid": 0}, "env": ["PATH=/usr/sbin:/usr/bin"],
                        "capabilities": dict.fromkeys(("bounding", "permitted", "effective"),
                                                      [f"CAP_{name}" for name in capabilities])},
            "mounts": [mount("/proc", "proc"), mount("/dev", "tmpfs", "mode=755"), mount("/sys", "sysfs", "ro"),
                       *borrowed],
            "linux": {"namespaces": [{"type": kind} for kind in ("pid", "ipc", "mount", "cgroup")],
                      "readonlyPaths": ["/proc/sys"],
                      "devices": [verbs | {"path": "/dev/infiniband/uverbs0", "fileMode": 0o666}] * devices,
                      "resources": {"devices": [{"allow": False, "access": "rwm"},
                                                *[verbs | {"allow": True, "access": "rw"}] * devices]}}}

    def start(self, name: str, spec: dict[str, Any], detach: bool = True) -> None:
        self.write(f"{HOME}/{name}/config.json", json.dumps(spec))
        self.names.add(name)
        code, _ = self.guest.attempt(f"cd {HOME}/{name}; {RUNC} run {'--detach' * detach} --pid-file pid {name} "
                                     f">>/run/out/{self.guest.name}.log 2>&1")
        assert code == 0, self.guest.exporter_log()

    def run(self, name: str, command: str, seconds: float = 60) -> str:
        """As root, whoever the container's user is."""
        return self.guest.run(f"nsenter --target $(cat {HOME}/{name}/pid) --mount --pid --root --wd "
                              f"sh -ec {shlex.quote(command)}", seconds)

    def status(self) -> dict[str, str]:
        """The kernel's view of the exporter."""
        lines = self.guest.run("cat $(grep -l '^Name:.rdmawatch$' /proc/[0-9]*/status 2>/dev/null)").splitlines()
        return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}

    def read(self, path: str) -> str:
        """A file as the exporter sees it."""
        return self.guest.run(f"cat /proc/{self.status()['Pid']}/root{path}")

    def volume(self, volume: Any, contents: dict[str, dict[str, str]], group: int) -> str:
        """Makes a pod's volume, and returns its path in the guest."""
        if host := volume.get("hostPath"):
            check = {"Directory": "test -d", "File": "test -f", "DirectoryOrCreate": "mkdir -p"}[host["type"]]
            self.guest.run(f"{check} {host['path']}")
            return str(host["path"])
        folder = f"{HOME}/volumes/{volume['name']}"
        self.guest.run(f"rm -rf {folder}; mkdir -p -m {777 if 'emptyDir' in volume else 755} {folder}")
        if source := volume.get("secret") or volume.get("configMap"):
            content = contents[source.get("secretName") or source["name"]]
            for item in source.get("items", [{"key": key, "path": key} for key in content]):
                self.write(f"{folder}/{item['path']}", content[item["key"]])
            self.guest.run(f"chgrp {group} {folder}/*; chmod {source.get('defaultMode', 0o644):o} {folder}/*")
        return folder

    def container(self, pod: Any, container: Any, volumes: dict[str, str], memlock: int) -> dict[str, Any]:
        """What containerd makes of it, but for the seccomp and AppArmor profiles."""
        security, limits = pod["securityContext"] | container["securityContext"], container["resources"]["limits"]
        privileged = security.get("privileged", False)
        assert pod["hostNetwork"] and (privileged or security["capabilities"]["drop"] == ["ALL"])
        arguments = container["command"] + container["args"]
        for variable in container.get("env", []):
            assert variable["valueFrom"] == {"fieldRef": {"fieldPath": "spec.nodeName"}}
            arguments = [text.replace(f"$({variable['name']})", f"node-{self.guest.name}") for text in arguments]
        capabilities = EVERY_CAPABILITY if privileged else security["capabilities"].get("add", [])
        spec = self.spec(arguments, capabilities, devices=RESOURCE in limits)
        spec["root"]["readonly"] = security["readOnlyRootFilesystem"]
        spec["process"] |= {
            "user": {"uid": security["runAsUser"], "gid": security["runAsGroup"],
                     "additionalGids": [security["fsGroup"]]},
            "noNewPrivileges": not security.get("allowPrivilegeEscalation", True),
            "rlimits": [{"type": "RLIMIT_MEMLOCK", "soft": memlock, "hard": memlock}]}
        spec["linux"]["resources"]["memory"] = {"limit": int(limits["memory"].removesuffix("Mi")) << 20}
        if privileged:
            spec["linux"]["resources"]["devices"] = [{"allow": True, "access": "rwm"}]
        else:
            spec["linux"]["maskedPaths"] = ["/proc/interrupts", "/sys/firmware"]
        own = {entry["mountPath"]: bind(volumes[entry["name"]], entry["mountPath"], entry.get("readOnly", False))
               for entry in container["volumeMounts"]}
        spec["mounts"] = [entry for entry in spec["mounts"] if entry["destination"] not in own]
        spec["mounts"] += [bind(f"{HOME}/hosts", "/etc/hosts"), *own.values()]
        return spec

    def start_pod(self, objects: list[Any], others: dict[str, dict[str, str]] | None = None,
                  memlock: int = MEMLOCK) -> None:
        """`others` are the Secrets and ConfigMaps that the chart does not make. The Service lists both guests."""
        pod, config = pod_of(objects), only(objects, "ConfigMap")
        contents = {config["metadata"]["name"]: config["data"], **(others or {}),
                    "mine": {"secret": (self.guest.folder / "secret").read_text()}}
        self.write(f"{HOME}/hosts", "".join(f"{ip} {item['metadata']['name']}\n" for item in objects
                                            if item["kind"] == "Service" for ip in (self.guest.ip, self.guest.peer_ip)))
        volumes = {volume["name"]: self.volume(volume, contents, pod["securityContext"]["fsGroup"])
                   for volume in pod["volumes"]}
        for container in pod.get("initContainers", []) + pod["containers"]:
            self.start(container["name"], self.container(pod, container, volumes, memlock),
                       detach=container in pod["containers"])

    def boot(self) -> None:
        """Starts the archive's systemd."""
        spec = self.spec(["/lib/systemd/systemd"], EVERY_CAPABILITY, devices=True)
        spec["process"]["env"].append("container=runc")
        spec["linux"]["namespaces"].append({"type": "uts"})
        self.write(f"{ROOTFS}/etc/hostname", self.guest.name)
        spec["mounts"] += [mount("/run", "tmpfs", "mode=755"), mount("/sys/fs/cgroup", "cgroup", "rw")]
        self.start("machine", spec)
