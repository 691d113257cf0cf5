# For "offpath deploy": builds ./offpath-micro from the sources here. Its CMakeLists.txt and those
# of lib/accel and lib/packet are the model. Regex and DPDK are left out where they cannot be had.
modules="benchmark libisal libcrypto libxxhash"
defines= objects= libraries=
if pkg-config --exists libhs; then
  modules="$modules libhs"
  defines=-DOFFPATH_HAS_HYPERSCAN
fi
if [ -n "${dpdk:-}" ]; then
  export PKG_CONFIG_PATH="$dpdk${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
  sources="lib/accel/dpdk/*.cpp lib/transport/dpdk/runtime.cpp"
  if compile "-DALLOW_EXPERIMENTAL_API $(pkg-config --cflags libdpdk)" $sources; then
    defines="$defines -DOFFPATH_HAS_DPDK"
    objects=$(printf '%s.o ' $sources)
    libraries="-Wl,-rpath,$(pkg-config --variable=libdir libdpdk) $(pkg-config --libs libdpdk)"
  else
    echo "left out: offpath-micro does not build with the DPDK there: $(first_error)"
  fi
fi

sources="bench/micro/*.cpp lib/accel/*.cpp lib/packet/*.cpp"
sources="$sources lib/system/failure.cpp lib/system/memory.cpp lib/system/shared_file.cpp"
if ! compile "$defines $(pkg-config --cflags $modules)" $sources ||
  ! $compiler -pthread -o offpath-micro $(printf '%s.o ' $sources) $objects $libraries \
    $(pkg-config --libs $modules) >log 2>&1; then
  first_error >&2
  exit 1
fi
