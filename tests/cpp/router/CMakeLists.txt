add_test_program(router-tests ../allocations.cpp plan_test.cpp steering_test.cpp tuned_test.cpp
  WITH offpath::router verbs_double GTest::gtest_main)
add_test_program(threaded-router-tests failover_test.cpp
  WITH offpath::router verbs_double GTest::gtest_main)
add_test(NAME router COMMAND router-tests)
add_test(NAME threaded-router COMMAND threaded-router-tests)
