if(OFFPATH_BARE_CROSS_BUILD)
  return()
endif()
find_path(OFFPATH_CLI11_HEADERS CLI/CLI.hpp)
if(NOT OFFPATH_CLI11_HEADERS OR NOT TARGET offpath_log OR NOT TARGET offpath_accel)
  leave_out("replication" "libcli11-dev libxxhash-dev libisal-dev libssl-dev")
  return()
endif()

# The client library, which is the whole primary. Whoever links it adds the router.
add_library(offpath-replication-client STATIC
  primary/chain.cpp primary/copier.cpp primary/dispatcher.cpp primary/editor.cpp primary/journal.cpp
  primary/primary.cpp primary/routing.cpp primary/soc_lanes.cpp
  store/change.cpp store/directory.cpp store/store.cpp store/tree.cpp store/tree_writer.cpp
  wire/post.cpp $<TARGET_OBJECTS:offpath_hash> $<TARGET_OBJECTS:offpath_log>)
set_target_properties(offpath-replication-client PROPERTIES
  OUTPUT_NAME offpath-replication EXPORT_NAME replication POSITION_INDEPENDENT_CODE ON)
target_include_directories(offpath-replication-client
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR};${CMAKE_CURRENT_SOURCE_DIR}/include>"
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/paths/router/include>)
target_link_libraries(offpath-replication-client
  PUBLIC offpath $<BUILD_INTERFACE:offpath_internal>
         "$<INSTALL_INTERFACE:offpath::router;pthread>")

add_library(offpath_replication_internal STATIC
  driver/writes.cpp primary/promotion.cpp program/servers.cpp program/verify.cpp
  replica/follower.cpp replica/replica.cpp soc/fetcher.cpp soc/lane.cpp store/listing.cpp
  wire/inquiry.cpp)
target_link_libraries(offpath_replication_internal PUBLIC offpath-replication-client offpath_accel)
if(NOT OFFPATH_TESTS)
  # Their headers are compiled once.
  set_target_properties(offpath-replication-client offpath_replication_internal PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

# With the router inside, it is one file to copy to a node.
add_executable(offpath-replication
  mount/file_system.cpp mount/mount.cpp program/agent_commands.cpp program/main.cpp
  ../../lib/control/scratch.cpp program/standalone.cpp $<TARGET_OBJECTS:offpath-router>)
# They mostly read and write text, which is slow to optimize and not worth it.
target_compile_options(offpath-replication PRIVATE -O1)
target_compile_definitions(offpath-replication PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}")
target_include_directories(offpath-replication SYSTEM PRIVATE ${OFFPATH_CLI11_HEADERS})
target_link_libraries(offpath-replication
  PRIVATE offpath_replication_internal nlohmann_json::nlohmann_json)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OFFPATH_FUSE QUIET IMPORTED_TARGET fuse3)
if(OFFPATH_FUSE_FOUND)
  target_compile_definitions(offpath-replication PRIVATE OFFPATH_HAS_FUSE)
  target_link_libraries(offpath-replication PRIVATE PkgConfig::OFFPATH_FUSE)
else()
  leave_out("the mount of replication" libfuse3-dev)
endif()
set_target_properties(offpath-replication PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS offpath-replication DESTINATION "${OFFPATH_PROGRAMS_DIR}" COMPONENT replication)

# For `make peers`.
add_executable(replicate EXCLUDE_FROM_ALL ../../examples/replicate.cpp)
target_link_libraries(replicate PRIVATE offpath-replication-client offpath::router)

add_app_to_kit(replication)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/offpath-replication)
install(TARGETS offpath-replication-client EXPORT offpath-replication COMPONENT replication-library)
install(DIRECTORY include/offpath TYPE INCLUDE COMPONENT replication-library)
install(EXPORT offpath-replication NAMESPACE offpath:: DESTINATION ${package_dir}
        COMPONENT replication-library)
install(FILES offpath-replicationConfig.cmake DESTINATION ${package_dir}
        COMPONENT replication-library)
