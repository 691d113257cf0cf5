# This folder builds alone too. It needs a C++17 compiler and the headers of nlohmann-json.
cmake_minimum_required(VERSION 3.22)
project(offpath-router VERSION 1.0.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
include(GNUInstallDirs)
find_package(nlohmann_json 3.10 REQUIRED)

# Shared, since an archive would bring its JSON library's symbols into the application.
add_library(offpath-router SHARED
  src/binding.cpp src/health.cpp src/loading.cpp src/plan.cpp src/router.cpp src/steering.cpp)
add_library(offpath::router ALIAS offpath-router)
set_source_files_properties(src/plan.cpp PROPERTIES COMPILE_OPTIONS -O1)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
set_target_properties(offpath-router PROPERTIES
  EXPORT_NAME router VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports})
target_compile_features(offpath-router PRIVATE cxx_std_17)
target_link_options(offpath-router PRIVATE LINKER:--version-script=${exports})
target_link_libraries(offpath-router PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(offpath-router PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

file(RELATIVE_PATH pkg_config_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(offpath-router.pc.in offpath-router.pc @ONLY)
install(TARGETS offpath-router EXPORT offpath-router COMPONENT library)
install(DIRECTORY include/offpath TYPE INCLUDE COMPONENT library)
install(EXPORT offpath-router FILE offpath-routerConfig.cmake NAMESPACE offpath::
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/offpath-router COMPONENT library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/offpath-router.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
