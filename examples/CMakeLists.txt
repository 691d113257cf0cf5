cmake_minimum_required(VERSION 3.22)
project(offpath_examples LANGUAGES CXX)

find_package(offpath REQUIRED)
add_executable(remote_read remote_read.cpp)
target_link_libraries(remote_read PRIVATE offpath::offpath)
add_executable(echo echo.cpp)
target_link_libraries(echo PRIVATE offpath::offpath)
