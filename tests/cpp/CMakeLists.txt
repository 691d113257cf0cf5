if(OFFPATH_BARE_CROSS_BUILD)
  # Debian has its libraries for the build machine only, and its sources for the rest.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  target_compile_options(gtest PRIVATE -O0)
  target_compile_options(gmock PRIVATE -O0)
else()
  find_package(GTest REQUIRED)
endif()

# Optimizing the tests' own code would double the time that they take to build.
add_library(testing INTERFACE)
target_include_directories(testing INTERFACE . ..)
target_compile_options(testing INTERFACE -O0)
target_compile_definitions(testing INTERFACE DOCA_ALLOW_EXPERIMENTAL_API)
target_link_libraries(testing INTERFACE offpath_measuring GTest::gmock)

if(OFFPATH_SANITIZE)
  # The others take longer to optimize than their tests take to run.
  foreach(library offpath offpath_accel offpath_hash offpath_log offpath-replication-client
          offpath_replication_internal)
    if(TARGET ${library})
      target_compile_options(${library} PRIVATE -O1)
    endif()
  endforeach()
endif()

function(add_test_code name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC testing)
endfunction()

function(add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" WITH)
  add_executable(${name} ${its_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE testing doca_double ${its_WITH})
endfunction()

add_test_code(doca_double ../doubles/referee.cpp
  ../doubles/doca/devices.cpp ../doubles/doca/memory.cpp ../doubles/doca/tasks.cpp)
add_test_code(verbs_double
  ../doubles/verbs/devices.cpp ../doubles/verbs/network.cpp ../doubles/verbs/queues.cpp
  ../doubles/verbs/resources.cpp ../doubles/verbs/states.cpp)
add_test_code(set_ups set_up.cpp)
add_test_code(conformance
  conformance/channel_test.cpp conformance/connections_test.cpp conformance/main.cpp
  conformance/memory_ops_test.cpp conformance/sends_test.cpp)
if(OFFPATH_SANITIZE MATCHES address)
  target_compile_definitions(conformance PRIVATE OFFPATH_HAS_ASAN)
endif()

add_test_program(unit-tests
  containers_test.cpp doca_rules_test.cpp impaired_test.cpp injected_faults_test.cpp load_test.cpp
  model_test.cpp ports_test.cpp sealed_ring_test.cpp tcp_peer_test.cpp verbs_rules_test.cpp
  WITH verbs_double set_ups GTest::gtest_main)
add_test_program(threaded-tests link_test.cpp rendezvous_test.cpp ring_test.cpp
  WITH verbs_double set_ups GTest::gtest_main)
add_test(NAME unit COMMAND unit-tests)
add_test(NAME threaded COMMAND threaded-tests)

# Each takes the name of a set-up in set_up.cpp. The first has the real libibverbs, for the lab.
if(OFFPATH_VERBS_LIBRARY)
  add_test_program(conformance-tests WITH conformance set_ups)
endif()
add_test_program(conformance-on-doubles WITH conformance set_ups verbs_double)
set(set_ups shm tcp rdma:roce rdma:infiniband rdma-ud:roce rdma-ud:infiniband
  doca-dma doca-dma:rings-from-soc doca-dma:rings-from-host emu-rdma emu-dma emu-dma:rings)
if(OFFPATH_DPDK_FLAGS)
  set_property(SOURCE ../doubles/flow_steering.cpp PROPERTY COMPILE_OPTIONS ${OFFPATH_DPDK_FLAGS})
  add_test_program(conformance-steered ../doubles/flow_steering.cpp WITH conformance set_ups)
  add_test(NAME conformance-dpdk-eth:steered COMMAND conformance-steered dpdk-eth)
  list(APPEND set_ups dpdk-eth)
elseif(DEFINED ENV{CI} AND NOT OFFPATH_BARE_CROSS_BUILD)
  message(FATAL_ERROR "DPDK was not found, and in CI no back end may be left out.")
endif()
foreach(set_up ${set_ups})
  add_test(NAME conformance-${set_up} COMMAND conformance-on-doubles ${set_up})
endforeach()

# The one file that differs for DOCA 2.5, in place of the library's.
add_test_program(conformance-doca-2.5 ../../lib/transport/doca/sdk.cpp
  WITH conformance set_ups verbs_double)
target_compile_definitions(conformance-doca-2.5 PRIVATE OFFPATH_DOCA_2_5)
target_include_directories(conformance-doca-2.5 PRIVATE ${PROJECT_BINARY_DIR}/doca-double)
add_test(NAME conformance-doca-dma:2.5 COMMAND conformance-doca-2.5 doca-dma)

# The agent on both doubles, for tests/python.
target_link_libraries(offpath-agent PRIVATE doca_double verbs_double)

# Only so that clang-tidy knows their flags; the packaging tests and `make peers` build them.
add_library(built_elsewhere OBJECT EXCLUDE_FROM_ALL
  ../../examples/echo.cpp ../../examples/remote_read.cpp ../../examples/tuned_read.cpp
  ../../bench/peers/instant_verbs.cpp ../../bench/peers/routing.cpp)
target_link_libraries(built_elsewhere PRIVATE offpath offpath::router)
add_subdirectory(compute)
add_subdirectory(router)
add_subdirectory(kvs)
add_subdirectory(replication)
add_subdirectory(actor)
add_subdirectory(active)
add_subdirectory(pool)
