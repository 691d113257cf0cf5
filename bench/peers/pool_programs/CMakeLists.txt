# For `make peers`.
if(NOT TARGET offpath_pool_apps)
  return()
endif()
add_executable(port_loop EXCLUDE_FROM_ALL port_loop.cpp)
target_compile_options(port_loop PRIVATE "SHELL:$<JOIN:${OFFPATH_DPDK_FLAGS}, >")
target_link_libraries(port_loop PRIVATE offpath_pool_apps)
add_executable(hop_cost EXCLUDE_FROM_ALL hop_cost.cpp)
target_link_libraries(hop_cost PRIVATE offpath_pool)
