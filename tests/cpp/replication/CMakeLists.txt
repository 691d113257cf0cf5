if(NOT TARGET offpath_replication_internal)
  return()
endif()

add_test_code(replication_operations operations.cpp)
target_link_libraries(replication_operations PUBLIC offpath_replication_internal)
add_test_program(replication-tests
  chain_test.cpp cluster.cpp crash_disk.cpp faults_test.cpp log_test.cpp store_test.cpp
  $<TARGET_OBJECTS:offpath-router>
  WITH replication_operations verbs_double set_ups GTest::gtest_main)
add_test_program(threaded-replication-tests threads_test.cpp $<TARGET_OBJECTS:offpath-router>
  WITH replication_operations verbs_double GTest::gtest_main)
add_test(NAME replication COMMAND replication-tests --gtest_filter=-*Faults*)
foreach(half 0 1)
  add_test(NAME replication-faults-${half} COMMAND replication-tests --gtest_filter=*Faults*/${half})
endforeach()
add_test(NAME threaded-replication COMMAND threaded-replication-tests)

# The tests of the program are in tests/python, and take the one that users get.
set_target_properties(offpath-replication PROPERTIES EXCLUDE_FROM_ALL ON)
