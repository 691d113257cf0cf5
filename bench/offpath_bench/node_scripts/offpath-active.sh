# For "offpath deploy --app active": comes before build.sh. apps/active/CMakeLists.txt is the model.
# The functions are compiled where the command runs, so a node needs no clang.
export PKG_CONFIG_PATH="${dpdk:+$dpdk:}${PKG_CONFIG_PATH:-}"
if [ -n "${link_flags:-}" ] || ! pkg-config --exists libdpdk libelf; then
  echo "it is built on the node, with: apt-get install g++ pkg-config libdpdk-dev libelf-dev" >&2
  exit 1
fi
flags="$flags -Iapps/active -Ilib/active/include -Ipaths/router/include $(pkg-config --cflags libdpdk)"
libraries="-Wl,-rpath,$(pkg-config --variable=libdir libdpdk) $(pkg-config --libs libdpdk libelf)"
# The runtime is one unit, so that a call's whole way can be inlined.
printf '#include "%s"\n' lib/active/*.cpp >runtime.cpp
sources="runtime.cpp apps/active/*/*.cpp lib/channel/*.cpp paths/router/src/*.cpp"
