find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(OFFPATH_CODECS QUIET IMPORTED_TARGET GLOBAL libisal libcrypto)
  pkg_check_modules(OFFPATH_HYPERSCAN QUIET IMPORTED_TARGET GLOBAL libhs)
endif()
if(NOT OFFPATH_CODECS_FOUND)
  leave_out("lib/accel" "libisal-dev libssl-dev")
  return()
endif()

add_library(offpath_accel STATIC EXCLUDE_FROM_ALL
  cpu_engines.cpp job_rules.cpp sample_jobs.cpp selection.cpp)
target_link_libraries(offpath_accel PUBLIC offpath_internal PRIVATE PkgConfig::OFFPATH_CODECS)

if(OFFPATH_HYPERSCAN_FOUND)
  target_compile_definitions(offpath_accel PUBLIC OFFPATH_HAS_HYPERSCAN)
  target_link_libraries(offpath_accel PRIVATE PkgConfig::OFFPATH_HYPERSCAN)
else()
  leave_out("regex" "libvectorscan-dev (or libhyperscan-dev)")
endif()

if(OFFPATH_DPDK_FLAGS)
  set(sources dpdk/compress.cpp dpdk/crypto.cpp dpdk/device.cpp)
  target_sources(offpath_accel PRIVATE ${sources})
  # compressdev was experimental until DPDK 23.11.
  set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS ${OFFPATH_DPDK_FLAGS}
               -DALLOW_EXPERIMENTAL_API)
  target_compile_definitions(offpath_accel PUBLIC OFFPATH_HAS_DPDK)
  target_link_libraries(offpath_accel PRIVATE ${OFFPATH_DPDK_ACCEL_LIBRARIES})
else()
  leave_out("DPDK's crypto and compress devices" "libdpdk-dev (22.11 or later)")
endif()
