# For "offpath deploy": comes before the scripts that build a program.
# The variables are $version, $program and those that tools.sh prints.
flags="-std=c++20 -O3 -DNDEBUG -pthread -Ilib -Ilib/include -Ibench -isystem headers"
flags="$flags -idirafter fallback-headers"
[ "$architecture" != x86_64 ] || flags="$flags -mprfchw"
export compiler flags version

# compile FLAGS SOURCE...
compile() {
  own=$1
  shift
  # The space ends the build once nobody reads it. The files that only read and write text are
  # slow to optimize, and not worth it.
  printf '%s\n' "$@" | own=$own xargs -P "$(nproc)" -n 1 sh -c '
    printf " " >&3 || exit 255
    ! grep -q -e nlohmann/json.hpp -e CLI/CLI.hpp "$0" || own="$own -O1"
    $compiler $flags $own -DOFFPATH_VERSION="\"$version\"" -c "$0" -o "$0.o"' 3>&2 >log 2>&1
}

first_error() { { grep -e 'error' -e 'undefined' -e 'cannot' log || cat log; } | head -n 1; }
