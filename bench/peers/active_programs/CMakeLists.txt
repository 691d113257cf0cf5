# For `make peers`.
if(NOT TARGET offpath_active)
  return()
endif()
add_functions(walk_function walk.c)
add_custom_command(OUTPUT native_walk.o DEPENDS walk.c ${PROJECT_SOURCE_DIR}/lib/active/include/offpath/function.h
  COMMAND ${OFFPATH_CLANG} -O3 -fPIC -I${PROJECT_SOURCE_DIR}/lib/active/include -c ${CMAKE_CURRENT_SOURCE_DIR}/walk.c -o native_walk.o)
add_executable(read_cost EXCLUDE_FROM_ALL read_cost.cpp native_walk.o)
target_link_libraries(read_cost PRIVATE offpath_active)
add_dependencies(read_cost walk_function)
