find_path(OFFPATH_CLI11_HEADERS CLI/CLI.hpp)
if(NOT OFFPATH_CLI11_HEADERS OR NOT TARGET offpath_hash)
  leave_out("the key-value store" "libcli11-dev libxxhash-dev")
  return()
endif()

# The client library. Whoever links it adds the router.
add_library(offpath-kvs-client STATIC
  client/chooser.cpp client/connecting.cpp client/kvs.cpp client/requests.cpp client/soc_access.cpp
  store/heap.cpp wire/exchange.cpp wire/outbox.cpp wire/resending.cpp wire/table_reader.cpp
  $<TARGET_OBJECTS:offpath_hash>)
set_target_properties(offpath-kvs-client PROPERTIES
  OUTPUT_NAME offpath-kvs EXPORT_NAME kvs POSITION_INDEPENDENT_CODE ON)
if(NOT OFFPATH_TESTS)
  # As one unit, so that a request's whole way can be inlined.
  set_target_properties(offpath-kvs-client PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_compile_options(offpath-kvs-client PRIVATE -fno-semantic-interposition)
target_include_directories(offpath-kvs-client
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR};${CMAKE_CURRENT_SOURCE_DIR}/include>"
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/paths/router/include>)
target_link_libraries(offpath-kvs-client
  PUBLIC offpath $<BUILD_INTERFACE:offpath_internal> $<INSTALL_INTERFACE:offpath::router>)

add_library(offpath_kvs_internal STATIC
  driver/traffic.cpp host/host_shard.cpp host/soc_keeper.cpp program/servers.cpp
  soc/get_service.cpp soc/hot_cache.cpp soc/soc_shard.cpp store/table.cpp)
target_link_libraries(offpath_kvs_internal PUBLIC offpath-kvs-client offpath_history)
add_subdirectory(gateway)

# With the router inside, it is one file to copy to a node.
add_executable(offpath-kvs
  program/agent_commands.cpp program/history_json.cpp program/main.cpp program/standalone.cpp
  $<TARGET_OBJECTS:offpath-router>)
# These three only read and write text, which is slow to optimize and not worth it.
set_source_files_properties(program/agent_commands.cpp program/history_json.cpp program/main.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
target_compile_definitions(offpath-kvs PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}")
target_include_directories(offpath-kvs SYSTEM PRIVATE ${OFFPATH_CLI11_HEADERS})
target_link_libraries(offpath-kvs PRIVATE offpath_kvs_gateway nlohmann_json::nlohmann_json)
set_target_properties(offpath-kvs PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS offpath-kvs DESTINATION "${OFFPATH_PROGRAMS_DIR}" COMPONENT kvs)

add_app_to_kit(kvs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/offpath-kvs)
install(TARGETS offpath-kvs-client EXPORT offpath-kvs COMPONENT kvs-library)
install(DIRECTORY include/offpath TYPE INCLUDE COMPONENT kvs-library)
install(EXPORT offpath-kvs NAMESPACE offpath:: DESTINATION ${package_dir} COMPONENT kvs-library)
install(FILES offpath-kvsConfig.cmake DESTINATION ${package_dir} COMPONENT kvs-library)
