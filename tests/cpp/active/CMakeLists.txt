if(NOT TARGET offpath_active)
  return()
endif()

add_functions(test_functions errand.c)
add_test_program(active-tests calls_test.cpp steering_test.cpp structures_test.cpp verifier_test.cpp
  ../allocations.cpp WITH offpath_active_apps offpath::router verbs_double set_ups GTest::gtest_main)
target_compile_options(active-tests PRIVATE "SHELL:$<JOIN:${OFFPATH_DPDK_FLAGS}, >")
target_compile_definitions(active-tests PRIVATE
  OFFPATH_TEST_FUNCTIONS="${CMAKE_CURRENT_BINARY_DIR}" OFFPATH_APP_FUNCTIONS="${PROJECT_BINARY_DIR}/apps/active")
add_dependencies(active-tests test_functions)
add_test(NAME active-messages COMMAND active-tests)

# The tests of the program are in tests/python, and take the one that users get.
set_target_properties(offpath-active PROPERTIES EXCLUDE_FROM_ALL ON)

# Only so that clang-tidy knows its flags.
add_library(active_example OBJECT EXCLUDE_FROM_ALL ../../../examples/active_list.cpp)
target_link_libraries(active_example PRIVATE offpath::active)
