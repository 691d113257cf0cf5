#!/bin/busybox sh
# A guest's first process. The kernel's command line sets $guest and $address.
set -e
# A clean stop leaves the cause as the console's last lines, where a panic would bury it.
trap 'echo "lab: set-up failed"; reboot -f' EXIT
/bin/busybox mkdir -p /host /proc /run
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
for module in /modules/*.ko; do insmod "$module"; done

mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm /host/dev/pts
mount -t tmpfs shm /host/dev/shm
mount -t devpts pts /host/dev/pts
ln -s /proc/self/fd /host/dev/fd
ln -s fd/0 /host/dev/stdin
ln -s fd/1 /host/dev/stdout
ln -s fd/2 /host/dev/stderr

# The guest has its own /run, but users' files may lie in two parts of the machine's.
mount -t tmpfs -o mode=755 run /run
for folder in /run/media /run/user; do
  if [ -d "/host$folder" ]; then
    mkdir "$folder"
    mount --bind "/host$folder" "$folder"
  fi
done
mkdir -m 700 /run/home /run/home/.ssh
cp /ssh/* /run/home/.ssh/
echo 'root:x:0:0::/run/home:/bin/sh' >/run/passwd
mount -o rbind /run /host/run
mount --bind /run/passwd /host/etc/passwd

hostname "$guest"
ip link set lo up
ip addr add 10.0.2.15/24 dev eth0
ip link set eth0 up
ip addr add "$address/24" dev eth1
# Room for RoCE's largest MTU, 4096, and its headers.
ip link set eth1 mtu 4200 up

ulimit -l unlimited
chroot /host /bin/sh -ec 'PATH=/usr/sbin:/usr/bin:/sbin:/bin
  rdma link add rxe0 type rxe netdev eth1
  dropbear -E -s -m -r /run/home/.ssh/host_key'
echo "lab: ready"
while :; do sleep 86400; done
