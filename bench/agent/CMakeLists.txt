add_library(offpath_measuring STATIC initiator.cpp lane.cpp link.cpp target.cpp)
target_include_directories(offpath_measuring PUBLIC ..)
target_link_libraries(offpath_measuring PUBLIC offpath_internal)

add_executable(offpath-agent commands.cpp machine.cpp main.cpp)
target_compile_definitions(offpath-agent PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}")
# These only speak JSON, which is slow to optimize and not worth it.
target_compile_options(offpath-agent PRIVATE -O1)
target_link_libraries(offpath-agent PRIVATE offpath_measuring nlohmann_json::nlohmann_json)

# In a wheel the agent lies beside the command.
if(SKBUILD)
  install(TARGETS offpath-agent DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT agent)
else()
  install(TARGETS offpath-agent COMPONENT agent)
endif()
