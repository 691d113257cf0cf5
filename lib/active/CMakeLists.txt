if(OFFPATH_BARE_CROSS_BUILD)
  return()
endif()
find_library(OFFPATH_ELF_LIBRARY elf)
find_program(OFFPATH_CLANG clang)
if(NOT OFFPATH_DPDK_BPF_LIBRARIES OR NOT OFFPATH_ELF_LIBRARY OR NOT OFFPATH_CLANG)
  # "make test-core" does without them, and "make test" fails.
  message(WARNING "Left out: active messages. On Debian and Ubuntu: apt-get install libdpdk-dev libelf-dev clang")
  return()
endif()

add_library(offpath_active STATIC
  checker.cpp control_flow.cpp datagrams.cpp detours.cpp executor.cpp flow_switch.cpp functions.cpp
  links.cpp memory_port.cpp node.cpp object_file.cpp program.cpp registry.cpp station.cpp steering.cpp)
add_library(offpath::active ALIAS offpath_active)
set_target_properties(offpath_active PROPERTIES EXPORT_NAME active OUTPUT_NAME offpath-active
  POSITION_INDEPENDENT_CODE ON)
if(NOT OFFPATH_TESTS)
  # As one unit, so that a call's whole way can be inlined.
  set_target_properties(offpath_active PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
set_source_files_properties(program.cpp PROPERTIES
  COMPILE_OPTIONS "${OFFPATH_DPDK_FLAGS}" SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(offpath_active PRIVATE -fno-semantic-interposition)
target_include_directories(offpath_active PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(offpath_active PUBLIC offpath $<BUILD_INTERFACE:offpath_internal>
  PRIVATE ${OFFPATH_DPDK_BPF_LIBRARIES} ${OFFPATH_ELF_LIBRARY})

# Compiles each source to NAME.o in the current build folder, as "offpath compile" does.
function(add_functions target)
  set(headers ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include)
  foreach(source ${ARGN})
    get_filename_component(name ${source} NAME_WE)
    add_custom_command(OUTPUT ${name}.o DEPFILE ${name}.d DEPENDS ${source} ${headers}/offpath/function.flags
      COMMAND ${OFFPATH_CLANG} @${headers}/offpath/function.flags -Werror -I${headers} -MD
              -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.o)
    list(APPEND objects ${name}.o)
  endforeach()
  add_custom_target(${target} ALL DEPENDS ${objects})
endfunction()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/offpath-active)
install(TARGETS offpath_active EXPORT offpath-active COMPONENT active-library)
install(DIRECTORY include/offpath TYPE INCLUDE COMPONENT active-library)
install(EXPORT offpath-active NAMESPACE offpath:: DESTINATION ${package_dir} COMPONENT active-library)
install(FILES offpath-activeConfig.cmake DESTINATION ${package_dir} COMPONENT active-library)
