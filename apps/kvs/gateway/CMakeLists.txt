add_library(offpath_kvs_gateway STATIC
  commands.cpp connection.cpp gateway.cpp pipeline.cpp request_parser.cpp)
target_link_libraries(offpath_kvs_gateway PUBLIC offpath_kvs_internal)
