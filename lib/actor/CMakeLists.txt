add_library(offpath-actor STATIC
  arena.cpp balancer.cpp context.cpp crew.cpp directory.cpp gate.cpp governor.cpp migration.cpp
  node.cpp partner.cpp roster.cpp runtime.cpp scheduler.cpp stream.cpp)
add_library(offpath::actor ALIAS offpath-actor)
set_target_properties(offpath-actor PROPERTIES EXPORT_NAME actor POSITION_INDEPENDENT_CODE ON)
if(NOT OFFPATH_TESTS)
  # As one unit, so that a message's whole way can be inlined.
  set_target_properties(offpath-actor PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_compile_options(offpath-actor PRIVATE -fno-semantic-interposition)
target_include_directories(offpath-actor PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(offpath-actor
  PUBLIC offpath $<BUILD_INTERFACE:offpath_internal> $<INSTALL_INTERFACE:pthread>)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/offpath-actor)
install(TARGETS offpath-actor EXPORT offpath-actor COMPONENT actor-library)
install(DIRECTORY include/offpath TYPE INCLUDE COMPONENT actor-library)
install(EXPORT offpath-actor NAMESPACE offpath:: DESTINATION ${package_dir} COMPONENT actor-library)
install(FILES offpath-actorConfig.cmake DESTINATION ${package_dir} COMPONENT actor-library)
