add_library(offpath STATIC
  channel/channel.cpp
  channel/conversation.cpp
  channel/port.cpp
  channel/rendezvous.cpp
  channel/ring_pair.cpp
  channel/ring_sends.cpp
  system/bluefield.cpp
  system/failure.cpp
  system/locked_memory.cpp
  system/memory.cpp
  system/shared_file.cpp
  system/sockets.cpp
  transport/emu/card.cpp
  transport/emu/endpoint.cpp
  transport/emu/model.cpp
  transport/emu/routes.cpp
  transport/emu/seat.cpp
  transport/impaired.cpp
  transport/registry.cpp
  transport/rdma/ports.cpp
  transport/shm/endpoint.cpp
  transport/tcp/endpoint.cpp
  transport/tcp/outbox.cpp
  transport/tcp/sockets.cpp
  transport/tcp/stream.cpp
  tuned/tuned.cpp)
add_library(offpath::offpath ALIAS offpath)
# In a unity build the first would find fmt already included without its definitions, and GCC would
# take the others for headers, whose classes may not hold anonymous types.
set_source_files_properties(system/failure.cpp channel/rendezvous.cpp transport/emu/card.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(offpath PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(offpath PUBLIC cxx_std_20)
# An agent that "offpath deploy" builds on a node has no use for the emulated card.
target_compile_definitions(offpath PRIVATE OFFPATH_HAS_EMU)
target_compile_options(offpath PRIVATE -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  # Prefetching for a write; processors that lack it do nothing.
  target_compile_options(offpath PRIVATE -mprfchw)
endif()
target_include_directories(offpath
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)
get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(offpath SYSTEM PRIVATE ${fmt_headers})

# The tests can do without the library, since they have a double of it.
if(OFFPATH_VERBS_HEADERS AND (OFFPATH_VERBS_LIBRARY OR OFFPATH_TESTS))
  target_sources(offpath PRIVATE
    transport/rdma/device.cpp
    transport/rdma/endpoint.cpp
    transport/rdma/queue_pair.cpp
    transport/rdma/receive_queue.cpp)
  target_compile_definitions(offpath PRIVATE OFFPATH_HAS_VERBS)
  target_include_directories(offpath SYSTEM PRIVATE ${OFFPATH_VERBS_HEADERS})
  target_link_libraries(offpath PRIVATE $<$<BOOL:${OFFPATH_VERBS_LIBRARY}>:${OFFPATH_VERBS_LIBRARY}>)
  set(pkg_config_requires libibverbs)
else()
  message(WARNING "libibverbs was not found, so rdma and rdma-ud are left out. "
                  "On Debian and Ubuntu: apt-get install libibverbs-dev")
endif()

include(transport/doca/sdk.cmake)
include(transport/dpdk/sdk.cmake)
list(JOIN pkg_config_libraries " " pkg_config_libraries)

# The library with the headers that are not installed, for the agent and the tests.
add_library(offpath_internal INTERFACE)
target_include_directories(offpath_internal INTERFACE .)
target_include_directories(offpath_internal SYSTEM INTERFACE ${fmt_headers})
target_link_libraries(offpath_internal INTERFACE offpath Threads::Threads)

add_library(offpath_history STATIC EXCLUDE_FROM_ALL load/history.cpp)
target_link_libraries(offpath_history PUBLIC offpath_internal)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/offpath)
write_basic_package_version_file(offpathConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH pkg_config_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(offpath.pc.in offpath.pc @ONLY)
install(TARGETS offpath EXPORT offpath COMPONENT library)
install(DIRECTORY include/offpath TYPE INCLUDE COMPONENT library)
install(EXPORT offpath FILE offpathConfig.cmake NAMESPACE offpath:: DESTINATION ${package_dir}
        COMPONENT library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/offpathConfigVersion.cmake DESTINATION ${package_dir}
        COMPONENT library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/offpath.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT library)
