if(OFFPATH_BARE_CROSS_BUILD)
  return()
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(OFFPATH_RE2 QUIET re2)
find_library(OFFPATH_LEVELDB_LIBRARY leveldb)
find_path(OFFPATH_LEVELDB_HEADERS leveldb/db.h)
if(NOT OFFPATH_RE2_FOUND OR NOT OFFPATH_LEVELDB_LIBRARY OR NOT OFFPATH_LEVELDB_HEADERS
   OR NOT TARGET offpath_log)
  leave_out("the actor applications" "libleveldb-dev libre2-dev libxxhash-dev")
  return()
endif()

add_library(offpath_actor_apps STATIC
  analytics/pipeline.cpp experiments/scheduling.cpp journal/journal.cpp
  paxos/consensus.cpp paxos/database.cpp paxos/leader.cpp paxos/ledger.cpp paxos/memtable.cpp
  paxos/replica.cpp paxos/tables.cpp structures/object_index.cpp structures/skip_list.cpp
  transactions/coordinator.cpp transactions/participant.cpp
  $<TARGET_OBJECTS:offpath_hash> $<TARGET_OBJECTS:offpath_log>)
target_include_directories(offpath_actor_apps PUBLIC .)
target_include_directories(offpath_actor_apps SYSTEM
  PUBLIC ${OFFPATH_LEVELDB_HEADERS} PRIVATE ${OFFPATH_RE2_INCLUDE_DIRS})
target_link_libraries(offpath_actor_apps
  PUBLIC offpath-actor ${OFFPATH_LEVELDB_LIBRARY} PRIVATE ${OFFPATH_RE2_LINK_LIBRARIES})

# With the router inside, it is one file to copy to a node.
add_executable(offpath-actors
  driver/caller.cpp driver/paxos_script.cpp driver/text_script.cpp driver/transfer_script.cpp
  experiments/surge.cpp program/agent_commands.cpp program/applications.cpp program/main.cpp
  ../../lib/control/scratch.cpp $<TARGET_OBJECTS:offpath-router>)
target_compile_definitions(offpath-actors PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}")
target_include_directories(offpath-actors PRIVATE ${PROJECT_SOURCE_DIR}/paths/router/include)
target_link_libraries(offpath-actors PRIVATE offpath_actor_apps nlohmann_json::nlohmann_json)
set_target_properties(offpath-actors PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT OFFPATH_TESTS)
  # Their headers are compiled once. What only reads and writes text is not worth optimizing.
  set_target_properties(offpath_actor_apps offpath-actors PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources offpath_actor_apps SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  set_source_files_properties(${sources} driver/caller.cpp driver/paxos_script.cpp
    driver/text_script.cpp driver/transfer_script.cpp experiments/surge.cpp
    PROPERTIES UNITY_GROUP work)
  set_source_files_properties(program/agent_commands.cpp program/applications.cpp
    PROPERTIES COMPILE_OPTIONS -O1)
endif()
install(TARGETS offpath-actors DESTINATION "${OFFPATH_PROGRAMS_DIR}" COMPONENT actors)

add_app_to_kit(actors)
