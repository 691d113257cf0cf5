find_path(OFFPATH_XXHASH_HEADERS xxhash.h)
if(NOT OFFPATH_XXHASH_HEADERS)
  leave_out("lib/packet" libxxhash-dev)
  return()
endif()

add_library(offpath_packet STATIC EXCLUDE_FROM_ALL
  firewall.cpp frame.cpp hash.cpp kv_cache.cpp maglev.cpp naive_bayes.cpp pfabric.cpp
  prefix_trie.cpp)
target_include_directories(offpath_packet SYSTEM PRIVATE ${OFFPATH_XXHASH_HEADERS})
target_link_libraries(offpath_packet PUBLIC offpath_internal)
