cmake_minimum_required(VERSION 3.22)
project(offpath_examples LANGUAGES C CXX)

find_package(offpath REQUIRED)
add_executable(remote_read remote_read.cpp)
target_link_libraries(remote_read PRIVATE offpath::offpath)
add_executable(echo echo.cpp)
target_link_libraries(echo PRIVATE offpath::offpath)

find_package(offpath-router REQUIRED)
add_executable(route route.c)
target_link_libraries(route PRIVATE offpath::router)
add_executable(tuned_read tuned_read.cpp)
target_link_libraries(tuned_read PRIVATE offpath::offpath offpath::router)
