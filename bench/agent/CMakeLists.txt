add_library(offpath_measuring STATIC initiator.cpp lane.cpp link.cpp target.cpp)
target_include_directories(offpath_measuring PUBLIC ..)
target_link_libraries(offpath_measuring PUBLIC offpath_internal)

add_executable(offpath-agent
  card_keeping.cpp commands.cpp counters.cpp inquiries.cpp machine.cpp main.cpp sysfs.cpp)
target_compile_definitions(offpath-agent PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}" OFFPATH_HAS_EMU)
# These only speak JSON, which is slow to optimize and not worth it.
target_compile_options(offpath-agent PRIVATE -O1)
# Together they compile it once. clang-tidy, in a build with the tests, needs a command for each.
if(NOT OFFPATH_TESTS)
  set_target_properties(offpath-agent PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_link_libraries(offpath-agent PRIVATE offpath_measuring nlohmann_json::nlohmann_json)

set_target_properties(offpath-agent PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# In a wheel the agent lies beside the command.
set(share ${CMAKE_INSTALL_DATADIR})
if(SKBUILD)
  install(TARGETS offpath-agent DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT agent)
  set(share "${SKBUILD_DATA_DIR}/share")
else()
  install(TARGETS offpath-agent COMPONENT agent)
endif()

# What "offpath deploy" sends to a node that must build its own: the sources, and the headers that
# a machine without development packages lacks.
function(add_to_kit folder destination)
  install(DIRECTORY ${folder} DESTINATION ${share}/offpath/agent-source/${destination}
          COMPONENT agent MESSAGE_NEVER FILES_MATCHING REGEX "\\.(h|hpp|cpp)$" PATTERN python EXCLUDE)
endfunction()
add_to_kit(${PROJECT_SOURCE_DIR}/lib .)
add_to_kit(${CMAKE_CURRENT_SOURCE_DIR} bench)
find_path(OFFPATH_FMT_HEADERS fmt/core.h HINTS ${fmt_DIR}/../../../include REQUIRED)
find_path(OFFPATH_JSON_HEADERS nlohmann/json.hpp HINTS ${nlohmann_json_DIR}/../../../include REQUIRED)
add_to_kit(${OFFPATH_FMT_HEADERS}/fmt headers)
add_to_kit(${OFFPATH_JSON_HEADERS}/nlohmann headers)
if(OFFPATH_VERBS_HEADERS)
  add_to_kit(${OFFPATH_VERBS_HEADERS}/infiniband fallback-headers)
endif()
