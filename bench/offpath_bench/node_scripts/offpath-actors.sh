# For "offpath deploy --app actors": comes before build.sh. apps/actors/CMakeLists.txt is the model.
if [ -n "${link_flags:-}" ] || ! pkg-config --exists re2 ||
  ! echo '#include <leveldb/db.h>' | $compiler -E -x c++ - >/dev/null 2>&1; then
  echo "it is built on the node, with: apt-get install g++ pkg-config libleveldb-dev libre2-dev" >&2
  exit 1
fi
flags="$flags -Iapps/actors -Ilib/actor/include -Ipaths/router/include"
libraries="-lleveldb $(pkg-config --libs re2)"
# The runtime is one unit, so that a message's whole way can be inlined.
printf '#include "%s"\n' lib/actor/*.cpp >runtime.cpp
sources="runtime.cpp apps/actors/*/*.cpp lib/channel/*.cpp lib/log/*.cpp"
sources="$sources lib/control/scratch.cpp lib/packet/hash.cpp paths/router/src/*.cpp"
