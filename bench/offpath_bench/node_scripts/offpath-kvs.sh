# For "offpath deploy --app kvs": comes before build.sh. apps/kvs/CMakeLists.txt is the model.
flags="$flags -Iapps/kvs -Iapps/kvs/include -Ipaths/router/include"
# The client is one unit, so that a request's whole way can be inlined.
printf '#include "%s"\n' apps/kvs/client/*.cpp apps/kvs/wire/*.cpp >client.cpp
sources="client.cpp $(printf '%s\n' apps/kvs/*/*.cpp | grep -v -e /client/ -e /wire/)"
sources="$sources lib/channel/*.cpp lib/load/history.cpp lib/packet/hash.cpp paths/router/src/*.cpp"
