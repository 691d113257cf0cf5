# For "offpath init": prints a node's name, addresses and RDMA ports, one to a line.
echo name "$(uname -n)"
if [ "$(uname -m)" = aarch64 ] && { grep -qs BlueField /sys/class/dmi/id/product_name ||
  ls /sys/bus/platform/devices/MLNXBF* >/dev/null 2>&1; }; then
  echo soc
fi
ip -o addr show scope global 2>/dev/null | while read -r _ interface _ address _; do
  echo address "${interface%%@*}" "$address"
done
for port in /sys/class/infiniband/*/ports/*; do
  [ -d "$port" ] || continue
  folder=${port%/ports/*}
  # A scalable function has its parent's PCI id.
  part=$(cat "$folder/device/device" 2>/dev/null || cat "$folder/device/../device" 2>/dev/null)
  state=$(cat "$port/state")
  layer=$(cat "$port/link_layer")
  interfaces=$(cat "$port"/gid_attrs/ndevs/* 2>/dev/null | sort -u)
  [ "$layer" != InfiniBand ] || interfaces=$(ls "$folder/device/net" 2>/dev/null)
  echo port "${folder##*/}" "${port##*/}" "${state##* }" "$layer" "${part:--}" $interfaces
done
