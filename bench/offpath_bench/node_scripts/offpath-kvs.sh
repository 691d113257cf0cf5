# For "offpath deploy --app kvs": comes before build.sh. apps/kvs/CMakeLists.txt is the model.
flags="$flags -Iapps/kvs -Iapps/kvs/include -Ipaths/router/include"
sources="apps/kvs/*/*.cpp lib/channel/*.cpp lib/packet/hash.cpp paths/router/src/*.cpp"
