if(NOT TARGET offpath_hash)
  return()
endif()

add_library(offpath_log OBJECT EXCLUDE_FROM_ALL disk.cpp durable_log.cpp log_file.cpp)
set_target_properties(offpath_log PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(offpath_log PRIVATE offpath_internal)
