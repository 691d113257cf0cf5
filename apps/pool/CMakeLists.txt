if(NOT TARGET offpath_pool)
  return()
endif()

add_library(offpath_pool_apps STATIC
  as_actor.cpp firewall.cpp flow_monitor.cpp ids.cpp ipcomp.cpp ipsec.cpp load_balancer.cpp)
if(NOT OFFPATH_TESTS)
  set_target_properties(offpath_pool_apps PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_include_directories(offpath_pool_apps PUBLIC .)
target_link_libraries(offpath_pool_apps PUBLIC offpath_pool offpath-actor)

add_executable(offpath-pool main.cpp)
target_compile_options(offpath-pool PRIVATE -O0)
set_target_properties(offpath-pool PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(offpath-pool PRIVATE offpath_pool_apps nlohmann_json::nlohmann_json)
install(TARGETS offpath-pool DESTINATION "${OFFPATH_PROGRAMS_DIR}" COMPONENT pool)

add_app_to_kit(pool)
