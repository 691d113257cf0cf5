# Adds dpdk-eth to the library if DPDK is found: NVIDIA's build, or else the system's.

find_package(PkgConfig QUIET)
if(NOT PkgConfig_FOUND OR OFFPATH_BARE_CROSS_BUILD)
  return()
endif()
list(APPEND CMAKE_PREFIX_PATH /opt/mellanox/dpdk)
pkg_check_modules(OFFPATH_DPDK QUIET libdpdk>=22.11)
if(NOT OFFPATH_DPDK_FOUND)
  return()
endif()

file(GLOB dpdk_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(offpath PRIVATE ${dpdk_sources})
# As system headers, they raise no warnings of ours.
list(TRANSFORM OFFPATH_DPDK_CFLAGS REPLACE "^-I" "-isystem" OUTPUT_VARIABLE dpdk_flags)
set(OFFPATH_DPDK_FLAGS ${dpdk_flags} PARENT_SCOPE)
set_property(SOURCE ${dpdk_sources} APPEND PROPERTY COMPILE_OPTIONS ${dpdk_flags}
             -ftls-model=initial-exec)
set_property(SOURCE transport/registry.cpp APPEND PROPERTY COMPILE_DEFINITIONS OFFPATH_HAS_DPDK)
# Drivers are loaded when DPDK starts.
set(dpdk_libraries ${OFFPATH_DPDK_LINK_LIBRARIES})
list(FILTER dpdk_libraries INCLUDE REGEX "rte_(ethdev|mbuf|mempool|ring|eal|log)\\.")
target_link_libraries(offpath PRIVATE ${dpdk_libraries})
list(APPEND pkg_config_libraries ${dpdk_libraries})

set(accel_libraries ${OFFPATH_DPDK_LINK_LIBRARIES})
list(FILTER accel_libraries INCLUDE REGEX "rte_(cryptodev|compressdev)\\.")
set(OFFPATH_DPDK_ACCEL_LIBRARIES ${accel_libraries} ${dpdk_libraries} PARENT_SCOPE)

set(bpf_libraries ${OFFPATH_DPDK_LINK_LIBRARIES})
list(FILTER bpf_libraries INCLUDE REGEX "rte_bpf\\.")
set(OFFPATH_DPDK_BPF_LIBRARIES ${bpf_libraries} ${dpdk_libraries} PARENT_SCOPE)
