include(CMakeFindDependencyMacro)
find_dependency(offpath)
find_dependency(offpath-router)
include(${CMAKE_CURRENT_LIST_DIR}/offpath-replication.cmake)
