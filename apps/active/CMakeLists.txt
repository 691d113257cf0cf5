if(NOT TARGET offpath_active)
  return()
endif()

set(functions btree_lookup churn hash_get hash_put poke)
list(TRANSFORM functions REPLACE ".+" "functions/\\0.c" OUTPUT_VARIABLE sources)
add_functions(offpath_functions ${sources})

add_library(offpath_active_apps STATIC driver/application.cpp driver/timeline.cpp tree/tree_writer.cpp)
target_include_directories(offpath_active_apps PUBLIC . ${PROJECT_SOURCE_DIR}/paths/router/include)
target_link_libraries(offpath_active_apps PUBLIC offpath_active)
add_dependencies(offpath_active_apps offpath_functions)

# With the router inside, it is one file to copy to a node.
add_executable(offpath-active program/agent_commands.cpp program/main.cpp $<TARGET_OBJECTS:offpath-router>)
set_target_properties(offpath-active PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_definitions(offpath-active PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}")
target_link_libraries(offpath-active PRIVATE offpath_active_apps nlohmann_json::nlohmann_json)
install(TARGETS offpath-active DESTINATION "${OFFPATH_PROGRAMS_DIR}" COMPONENT active)

# For "offpath app", which sends them to the host, and for "offpath compile".
list(TRANSFORM functions REPLACE ".+" "${CMAKE_CURRENT_BINARY_DIR}/\\0.o" OUTPUT_VARIABLE objects)
install(FILES ${objects} DESTINATION "${OFFPATH_KIT_DIR}/../functions" COMPONENT active)
set(headers ${PROJECT_SOURCE_DIR}/lib/active/include/offpath)
install(FILES ${headers}/function.h ${headers}/function.flags
        DESTINATION "${OFFPATH_KIT_DIR}/../functions/offpath" COMPONENT active)

add_app_to_kit(active)
