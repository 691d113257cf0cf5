if(NOT TARGET offpath_kvs_internal)
  return()
endif()

add_test_program(kvs-tests ../allocations.cpp
  faults_test.cpp gateway_test.cpp history_test.cpp peers_test.cpp requests_test.cpp simulation.cpp
  store_test.cpp $<TARGET_OBJECTS:offpath-router>
  WITH offpath_kvs_gateway verbs_double set_ups GTest::gtest_main)
add_test_program(threaded-kvs-tests servers_test.cpp $<TARGET_OBJECTS:offpath-router>
  WITH offpath_kvs_internal verbs_double GTest::gtest_main)
# The simulations are the same everywhere, and an emulated processor would take minutes over them.
add_test(NAME kvs COMMAND kvs-tests
  --gtest_filter=$<IF:$<BOOL:${OFFPATH_BARE_CROSS_BUILD}>,-*KvsFaults*:KvsSafeguards*,*>)
add_test(NAME threaded-kvs COMMAND threaded-kvs-tests)

# The tests of the program are in tests/python, and take the one that users get.
set_target_properties(offpath-kvs PROPERTIES EXCLUDE_FROM_ALL ON)

# Only so that clang-tidy knows their flags; the packaging tests and `make peers` build them.
add_library(kvs_built_elsewhere OBJECT EXCLUDE_FROM_ALL
  ../../../examples/kvs_client.cpp ../../../bench/peers/kvs_load.cpp)
target_link_libraries(kvs_built_elsewhere PRIVATE offpath_kvs_internal)
