find_path(OFFPATH_XXHASH_HEADERS xxhash.h)
if(NOT OFFPATH_XXHASH_HEADERS)
  leave_out("lib/packet" libxxhash-dev)
  return()
endif()

add_library(offpath_hash OBJECT EXCLUDE_FROM_ALL hash.cpp)
set_target_properties(offpath_hash PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(offpath_hash SYSTEM PRIVATE ${OFFPATH_XXHASH_HEADERS})
target_link_libraries(offpath_hash PRIVATE offpath_internal)

add_library(offpath_packet STATIC EXCLUDE_FROM_ALL
  firewall.cpp frame.cpp kv_cache.cpp maglev.cpp naive_bayes.cpp pfabric.cpp
  prefix_trie.cpp $<TARGET_OBJECTS:offpath_hash>)
target_link_libraries(offpath_packet PUBLIC offpath_internal)
