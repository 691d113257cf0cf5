# For "offpath deploy": builds ./offpath-agent from the sources here, with a compiler and no more.
# The variables are $version and those that tools.sh prints. lib/CMakeLists.txt is the model.
set -e
flags="-std=c++20 -O3 -DNDEBUG -pthread -Ilib -Ilib/include -Ibench -isystem headers"
flags="$flags -idirafter fallback-headers"
[ "$architecture" != x86_64 ] || flags="$flags -mprfchw"
libraries=${link_flags:-}
sources="bench/agent/*.cpp lib/system/*.cpp lib/transport/*.cpp lib/transport/shm/*.cpp"
sources="$sources lib/transport/tcp/*.cpp"
if [ -n "${verbs:-}" ]; then
  sources="$sources lib/transport/rdma/*.cpp"
  flags="$flags -DOFFPATH_HAS_VERBS"
  libraries="$libraries $verbs"
else
  sources="$sources lib/transport/rdma/ports.cpp"
fi
if [ -n "${doca_headers:-}" ]; then
  sources="$sources lib/transport/doca/*.cpp"
  flags="$flags -DOFFPATH_HAS_DOCA -DDOCA_ALLOW_EXPERIMENTAL_API -isystem $doca_headers"
  if grep -q 'doca_task_submit_ex(' "$doca_headers/doca_pe.h"; then
    flags="$flags -DOFFPATH_DOCA_BATCHES"
  fi
  libraries="$libraries -L$doca_libraries -Wl,-rpath,$doca_libraries -ldoca_dma -ldoca_common"
fi
if [ -n "${dpdk:-}" ]; then
  export PKG_CONFIG_PATH="$dpdk${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
  sources="$sources lib/transport/dpdk/*.cpp"
  flags="$flags -DOFFPATH_HAS_DPDK"
  dpdk_flags=$(pkg-config --cflags libdpdk)
  libraries="$libraries -Wl,-rpath,$(pkg-config --variable=libdir libdpdk) $(pkg-config --libs libdpdk)"
fi

export compiler flags dpdk_flags version
# Each compiler takes up to a gigabyte, and a card has about two for each core.
printf '%s\n' $sources | xargs -P "$(nproc)" -n 1 sh -c '
  case $0 in */dpdk/*) own=$dpdk_flags ;; esac
  ! grep -q nlohmann/json.hpp "$0" || own=-O1
  $compiler $flags $own -DOFFPATH_VERSION="\"$version\"" -c "$0" -o "$0.o"'
$compiler -pthread -o offpath-agent $(printf '%s.o ' $sources) $libraries
