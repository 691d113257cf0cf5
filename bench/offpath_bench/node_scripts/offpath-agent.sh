# For "offpath deploy": comes before build.sh. bench/agent/CMakeLists.txt is the model.
sources="bench/agent/*.cpp"
