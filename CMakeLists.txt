cmake_minimum_required(VERSION 3.25)
project(rdmawatch VERSION 0.3.0 LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(RDMAWATCH_WERROR "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

rdmawatch_add_folders(probes exporter loadgen tools)

if(BUILD_TESTING)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  rdmawatch_add_folders(tests)
endif()

install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
