include(CMakeFindDependencyMacro)
find_dependency(offpath)
include(${CMAKE_CURRENT_LIST_DIR}/offpath-pool.cmake)
