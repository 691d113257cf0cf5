# For "offpath deploy": comes before build.sh. bench/agent/CMakeLists.txt is the model.
sources="bench/agent/*.cpp"
# With few cores it is quicker to compile the JSON library once, for all the files that use it.
if [ "$(nproc)" -le 4 ]; then
  printf '#include "%s"\n' nlohmann/json.hpp $(grep -l nlohmann/json.hpp $sources) >json.cpp
  sources="json.cpp $(grep -L nlohmann/json.hpp $sources || :)"
fi
