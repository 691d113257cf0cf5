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
install(TARGETS offpath-agent DESTINATION "${OFFPATH_PROGRAMS_DIR}" COMPONENT agent)

# What "offpath deploy" sends to a node that must build its own: the sources, and the headers that
# a machine without development packages lacks.
function(add_to_kit component folder destination)
  install(DIRECTORY ${folder} DESTINATION "${OFFPATH_KIT_DIR}/${destination}" COMPONENT ${component}
          MESSAGE_NEVER FILES_MATCHING REGEX "\\.(h|hpp|cpp)$" PATTERN python EXCLUDE)
endfunction()
add_to_kit(agent ${PROJECT_SOURCE_DIR}/lib .)
add_to_kit(agent ${CMAKE_CURRENT_SOURCE_DIR} bench)
find_path(OFFPATH_FMT_HEADERS fmt/core.h HINTS ${fmt_DIR}/../../../include REQUIRED)
find_path(OFFPATH_JSON_HEADERS nlohmann/json.hpp HINTS ${nlohmann_json_DIR}/../../../include REQUIRED)
add_to_kit(agent ${OFFPATH_FMT_HEADERS}/fmt headers)
add_to_kit(agent ${OFFPATH_JSON_HEADERS}/nlohmann headers)
if(OFFPATH_VERBS_HEADERS)
  add_to_kit(agent ${OFFPATH_VERBS_HEADERS}/infiniband fallback-headers)
endif()
