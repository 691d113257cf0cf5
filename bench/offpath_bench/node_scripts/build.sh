# For "offpath deploy": builds ./$program from $sources and the transports, with a compiler and no
# more. lib/CMakeLists.txt is the model.
# A back end whose SDK does not work is left out, with a line that says why.

# link DEFINES INPUTS: keeps the program only if it runs, where it can be run.
link() {
  compile "$1" lib/transport/registry.cpp &&
    $compiler -pthread -o candidate $2 ${link_flags:-} >log 2>&1 &&
    { [ -n "${link_flags:-}" ] || LD_BIND_NOW=1 ./candidate --version >log 2>&1; } &&
    mv candidate "$program"
}

# add NAME DEFINE FOLDER FLAGS LIBRARIES
add() {
  if compile "$4" "$3"/*.cpp && link "$defines -D$2" "$inputs $3/*.o $5"; then
    defines="$defines -D$2"
    inputs="$inputs $3/*.o $5"
  else
    echo "left out: $1 does not build with the SDK there: $(first_error)"
  fi
}

sources="$sources lib/system/*.cpp lib/transport/impaired.cpp"
sources="$sources lib/transport/shm/*.cpp lib/transport/tcp/*.cpp lib/transport/rdma/ports.cpp"
defines=
if [ -n "${verbs:-}" ]; then
  sources="${sources% *} lib/transport/rdma/*.cpp"
  defines=-DOFFPATH_HAS_VERBS
fi
inputs="$(printf '%s.o ' $sources) lib/transport/registry.cpp.o ${verbs:-} ${libraries:-}"
if ! compile "$defines" $sources || ! link "$defines" "$inputs"; then
  first_error >&2
  exit 1
fi

if [ -n "${doca_headers:-}" ]; then
  doca_flags="-DDOCA_ALLOW_EXPERIMENTAL_API -isystem $doca_headers"
  if grep -q 'doca_task_submit_ex(' "$doca_headers/doca_pe.h"; then
    doca_flags="$doca_flags -DOFFPATH_DOCA_BATCHES"
  fi
  add doca-dma OFFPATH_HAS_DOCA lib/transport/doca "$doca_flags" \
    "-L$doca_libraries -Wl,-rpath,$doca_libraries -ldoca_dma -ldoca_common"
fi
if [ -n "${dpdk:-}" ]; then
  export PKG_CONFIG_PATH="$dpdk${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
  add dpdk-eth OFFPATH_HAS_DPDK lib/transport/dpdk "$(pkg-config --cflags libdpdk)" \
    "-Wl,-rpath,$(pkg-config --variable=libdir libdpdk) $(pkg-config --libs libdpdk)"
fi
