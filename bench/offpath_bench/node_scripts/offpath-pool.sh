# For "offpath deploy --app pool": comes before build.sh. apps/pool/CMakeLists.txt is the model.
export PKG_CONFIG_PATH="${dpdk:+$dpdk:}${PKG_CONFIG_PATH:-}"
modules="libdpdk libpcap libisal libcrypto libxxhash"
if [ -n "${link_flags:-}" ] || ! pkg-config --exists $modules; then
  echo "it is built on the node, with: apt-get install g++ pkg-config libdpdk-dev libpcap-dev" \
    "libisal-dev libssl-dev libxxhash-dev libvectorscan-dev" >&2
  exit 1
fi
if pkg-config --exists libhs; then
  modules="$modules libhs"
  flags="$flags -DOFFPATH_HAS_HYPERSCAN"
else
  echo "left out: ids, since there is no Vectorscan or Hyperscan"
fi
flags="$flags -Iapps/pool -Ilib/pool/include -Ilib/actor/include $(pkg-config --cflags $modules)"
flags="$flags -DOFFPATH_HAS_DPDK -DALLOW_EXPERIMENTAL_API"
libraries="-Wl,-rpath,$(pkg-config --variable=libdir libdpdk) $(pkg-config --libs $modules)"
# Each runtime is one unit, so that a packet's whole way can be inlined.
printf '#include "%s"\n' lib/pool/*.cpp lib/pool/traffic/*.cpp >runtime.cpp
printf '#include "%s"\n' lib/actor/*.cpp >actors.cpp
sources="runtime.cpp actors.cpp apps/pool/*.cpp lib/accel/*.cpp lib/accel/dpdk/*.cpp"
sources="$sources lib/packet/*.cpp lib/channel/*.cpp lib/transport/dpdk/*.cpp"
# The pool needs DPDK's ports, so build.sh must not add them again.
dpdk=
