find_package(GTest REQUIRED)

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE offpath_measuring GTest::gmock)
  # Optimizing the tests' own code would double the time that they take to build.
  target_compile_options(${name} PRIVATE -O0)
endfunction()

add_test_program(unit-tests
  containers_test.cpp impaired_test.cpp load_test.cpp ports_test.cpp tcp_peer_test.cpp)
add_test_program(threaded-tests link_test.cpp ring_test.cpp)
# Takes the transport's name. tests/python/test_lab_rdma.py runs it on the RDMA ones.
add_test_program(conformance-tests
  conformance/connections_test.cpp conformance/main.cpp conformance/memory_ops_test.cpp
  conformance/sends_test.cpp)
target_include_directories(conformance-tests PRIVATE .)
target_link_libraries(unit-tests PRIVATE GTest::gtest_main)
target_link_libraries(threaded-tests PRIVATE GTest::gtest_main)

add_test(NAME unit COMMAND unit-tests)
add_test(NAME threaded COMMAND threaded-tests)
add_test(NAME conformance-shm COMMAND conformance-tests shm)
add_test(NAME conformance-tcp COMMAND conformance-tests tcp)

# Only so that clang-tidy knows its flags; the packaging tests build it as a user would.
add_executable(remote_read EXCLUDE_FROM_ALL ../../examples/remote_read.cpp)
target_link_libraries(remote_read PRIVATE offpath)
