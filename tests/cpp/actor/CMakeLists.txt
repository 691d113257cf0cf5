if(NOT TARGET offpath_actor_apps)
  return()
endif()

add_test_program(actor-tests
  journal_test.cpp moves_test.cpp parts_test.cpp paxos_test.cpp scheduling_test.cpp
  transactions_test.cpp world.cpp
  WITH offpath_actor_apps offpath_history verbs_double set_ups GTest::gtest_main)
add_test_program(threaded-actor-tests threads_test.cpp
  WITH offpath-actor offpath::router verbs_double GTest::gtest_main)
add_test(NAME actors COMMAND actor-tests --gtest_filter=-Store*)
add_test(NAME actors-store COMMAND actor-tests --gtest_filter=Store*)
add_test(NAME threaded-actors COMMAND threaded-actor-tests)

# The tests of the program are in tests/python, and take the one that users get.
set_target_properties(offpath-actors PROPERTIES EXCLUDE_FROM_ALL ON)

# Only so that clang-tidy knows its flags.
add_library(actor_example OBJECT EXCLUDE_FROM_ALL ../../../examples/first_actor.cpp)
target_link_libraries(actor_example PRIVATE offpath::actor)
