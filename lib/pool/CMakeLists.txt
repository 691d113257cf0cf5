if(OFFPATH_BARE_CROSS_BUILD)
  return()
endif()
find_library(OFFPATH_PCAP_LIBRARY pcap)
if(NOT TARGET offpath_accel OR NOT TARGET offpath_packet OR NOT OFFPATH_DPDK_FLAGS
   OR NOT OFFPATH_PCAP_LIBRARY)
  # "make test-core" does without it, and "make test" fails.
  message(WARNING "Left out: the pool. On Debian and Ubuntu: apt-get install libdpdk-dev libpcap-dev "
                  "libisal-dev libssl-dev libxxhash-dev libvectorscan-dev")
  return()
endif()

# By their paths, since an installed package has none of pkg-config's targets.
get_target_property(engine_libraries PkgConfig::OFFPATH_CODECS INTERFACE_LINK_LIBRARIES)
if(TARGET PkgConfig::OFFPATH_HYPERSCAN)
  get_target_property(regex_libraries PkgConfig::OFFPATH_HYPERSCAN INTERFACE_LINK_LIBRARIES)
endif()

# With the kernels and the engines inside, it is one library to install.
add_library(offpath_pool STATIC
  blueprint.cpp commands.cpp conveyor.cpp core.cpp delegate.cpp gateway.cpp lane.cpp packet.cpp
  profile.cpp replica.cpp store.cpp wire.cpp
  traffic/capture.cpp traffic/ethernet.cpp traffic/generated.cpp traffic/proxy.cpp
  $<TARGET_OBJECTS:offpath_accel> $<TARGET_OBJECTS:offpath_packet> $<TARGET_OBJECTS:offpath_hash>)
add_library(offpath::pool ALIAS offpath_pool)
add_dependencies(offpath_pool offpath_accel offpath_packet)
set_target_properties(offpath_pool PROPERTIES EXPORT_NAME pool OUTPUT_NAME offpath-pool)
if(NOT OFFPATH_TESTS)
  set_target_properties(offpath_pool PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
set_source_files_properties(traffic/ethernet.cpp PROPERTIES
  COMPILE_OPTIONS "${OFFPATH_DPDK_FLAGS}" SKIP_UNITY_BUILD_INCLUSION ON)
# What only reads and writes text is not worth optimizing.
set_source_files_properties(commands.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(offpath_pool PRIVATE OFFPATH_VERSION="${PROJECT_VERSION}")
target_include_directories(offpath_pool PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(offpath_pool
  PUBLIC offpath $<BUILD_INTERFACE:offpath_internal> $<INSTALL_INTERFACE:pthread>
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${OFFPATH_PCAP_LIBRARY}
          ${OFFPATH_DPDK_ACCEL_LIBRARIES} ${engine_libraries} ${regex_libraries})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/offpath-pool)
install(TARGETS offpath_pool EXPORT offpath-pool COMPONENT pool-library)
install(DIRECTORY include/offpath TYPE INCLUDE COMPONENT pool-library)
install(EXPORT offpath-pool NAMESPACE offpath:: DESTINATION ${package_dir} COMPONENT pool-library)
install(FILES offpath-poolConfig.cmake DESTINATION ${package_dir} COMPONENT pool-library)
