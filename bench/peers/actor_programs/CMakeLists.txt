# For `make peers`.
add_executable(actor_costs EXCLUDE_FROM_ALL actor_costs.cpp)
target_link_libraries(actor_costs PRIVATE offpath-actor)

find_library(OFFPATH_CAF_LIBRARY caf_core)
if(OFFPATH_CAF_LIBRARY)
  add_executable(caf_messages EXCLUDE_FROM_ALL caf_messages.cpp)
  set_target_properties(caf_messages PROPERTIES CXX_STANDARD 17)
  target_link_libraries(caf_messages PRIVATE ${OFFPATH_CAF_LIBRARY} Threads::Threads)
endif()
