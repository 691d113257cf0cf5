# For "offpath deploy": prints what a node has to build an agent with, as a name and a value a line.
echo architecture "$(uname -m)"
for compiler in ${CXX:-} c++ g++ g++-14 g++-13 g++-12 g++-11 clang++; do
  if printf '#include <bit>\nint i = std::bit_cast<int>(0.f);' |
    "$compiler" -std=c++20 -x c++ -fsyntax-only - 2>/dev/null; then
    echo compiler "$compiler"
    break
  fi
done
for library in $(ldconfig -p 2>/dev/null | sed -n 's/^.libibverbs\.so\.1 .*64.* => //p'); do
  echo verbs "$library"
  break
done
doca=${DOCA_PREFIX:-/opt/mellanox/doca}
for library in "$doca"/lib/*/libdoca_dma.so "$doca"/lib*/libdoca_dma.so; do
  [ -f "$library" ] && [ -f "$doca/include/doca_dma.h" ] || continue
  if [ -f "$doca/include/doca_pe.h" ]; then
    echo doca_headers "$doca/include"
    echo doca_libraries "${library%/*}"
  else
    echo old_doca "$doca"
  fi
  break
done
for folder in /opt/mellanox/dpdk/lib/*/pkgconfig /opt/mellanox/dpdk/lib*/pkgconfig; do
  search=${search:-${PKG_CONFIG_PATH:-}}:$folder
done
if PKG_CONFIG_PATH=$search pkg-config --exists 'libdpdk >= 22.11' 2>/dev/null; then
  echo dpdk "$(PKG_CONFIG_PATH=$search pkg-config --variable=pcfiledir libdpdk)"
fi
if pkg-config --exists 'benchmark >= 1.6' libisal libcrypto libxxhash 2>/dev/null; then
  echo micro_libraries yes
fi
if pkg-config --exists libhs 2>/dev/null; then
  echo regex_library yes
fi
