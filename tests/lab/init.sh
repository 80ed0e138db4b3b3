#!/bin/sh
# A guest's first process: mounts the host's files read-only, and starts the agent inside them.
/bin/busybox --install -s /bin
mount -t proc proc /proc
for module in /modules/*.ko; do insmod "$module" 2>/dev/null; done
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run
ln -s /proc/self/fd /host/dev/fd
mkdir /host/run/out
mount -t 9p -o trans=virtio out /host/run/out
# Not chroot, under which no container runtime can make a root of its own. The shell stays, to reap orphans.
exec switch_root /host /bin/sh -c '/usr/bin/python3 -IS /run/out/agent.py; /bin/busybox poweroff -f'
