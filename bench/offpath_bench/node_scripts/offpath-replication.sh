# For "offpath deploy --app replication": comes before build.sh. apps/replication/CMakeLists.txt is
# the model. It deflates on the CPU, and without FUSE's headers it cannot mount.
modules="libisal libcrypto"
if [ -n "${link_flags:-}" ] || ! pkg-config --exists $modules; then
  echo "it is built on the node, with: apt-get install g++ pkg-config libisal-dev libssl-dev" >&2
  exit 1
fi
if pkg-config --exists fuse3; then
  modules="$modules fuse3"
  flags="$flags -DOFFPATH_HAS_FUSE"
fi
flags="$flags -Iapps/replication -Iapps/replication/include -Ipaths/router/include"
flags="$flags $(pkg-config --cflags $modules)"
libraries=$(pkg-config --libs $modules)
sources="apps/replication/*/*.cpp lib/accel/*.cpp lib/channel/*.cpp lib/log/*.cpp"
sources="$sources lib/control/scratch.cpp lib/packet/hash.cpp paths/router/src/*.cpp"
