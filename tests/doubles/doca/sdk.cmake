# Stands in for the SDK's headers. Whatever links the library must link `doubles` too.
set(OFFPATH_DOCA_HEADERS ${PROJECT_BINARY_DIR}/doca-double)
foreach(name buf buf_inventory ctx dev dma error log mmap pe version)
  file(CONFIGURE OUTPUT ${OFFPATH_DOCA_HEADERS}/doca_${name}.h
       CONTENT "#include \"${CMAKE_CURRENT_LIST_DIR}/declarations.h\"\n")
endforeach()
set(doca_batches TRUE)
