if(NOT TARGET offpath_pool)
  return()
endif()

add_test_program(pool-tests moves_test.cpp parts_test.cpp stages_test.cpp ../allocations.cpp
  WITH offpath_pool_apps verbs_double set_ups GTest::gtest_main)
add_test_program(threaded-pool-tests threads_test.cpp WITH offpath_pool verbs_double GTest::gtest_main)
add_test(NAME pool COMMAND pool-tests)
add_test(NAME threaded-pool COMMAND threaded-pool-tests)

# The tests of the program are in tests/python, and take the one that users get.
set_target_properties(offpath-pool PROPERTIES EXCLUDE_FROM_ALL ON)

# Only so that clang-tidy knows its flags.
add_library(pool_example OBJECT EXCLUDE_FROM_ALL ../../../examples/rate_limit.cpp)
target_link_libraries(pool_example PRIVATE offpath::pool)
