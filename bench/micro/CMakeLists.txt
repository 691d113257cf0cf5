# "offpath deploy" may build it on a node even where it is not built here.
add_to_kit(agent ${CMAKE_CURRENT_SOURCE_DIR} bench)

# Builds offpath-micro if that can be done.
add_custom_target(micro)
if(NOT (OFFPATH_COMPUTE OR OFFPATH_TESTS) OR NOT TARGET offpath_packet OR NOT TARGET offpath_accel)
  return()
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(OFFPATH_BENCHMARK QUIET IMPORTED_TARGET benchmark>=1.6)
if(NOT OFFPATH_BENCHMARK_FOUND)
  leave_out("offpath-micro" libbenchmark-dev)
  return()
endif()

add_executable(offpath-micro EXCLUDE_FROM_ALL
  accelerators.cpp kernels.cpp main.cpp memory.cpp settings.cpp)
target_compile_definitions(offpath-micro PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}")
target_include_directories(offpath-micro PRIVATE ..)
target_link_libraries(offpath-micro PRIVATE
  offpath_packet offpath_accel PkgConfig::OFFPATH_BENCHMARK)
set_target_properties(offpath-micro PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(micro offpath-micro)
install(TARGETS offpath-micro DESTINATION "${OFFPATH_PROGRAMS_DIR}" COMPONENT micro EXCLUDE_FROM_ALL)
