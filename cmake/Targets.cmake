# One folder is one target, made of every .cpp file in it.

# Adds each folder that has a CMakeLists.txt, at any depth.
function(rdmawatch_add_folders)
  foreach(root IN LISTS ARGN)
    file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${root}/CMakeLists.txt)
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      add_subdirectory(${folder})
    endforeach()
  endforeach()
endfunction()

# rdmawatch_library(NAME DEPENDENCY...)
function(rdmawatch_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC project_options ${ARGN})
endfunction()

# rdmawatch_optimise_when_sanitized(NAME): for a library in which the tests spend most of their time.
function(rdmawatch_optimise_when_sanitized name)
  if(RDMAWATCH_SANITIZE)
    target_compile_options(${name} PRIVATE -O1)
  endif()
endfunction()

# rdmawatch_program(NAME DEPENDENCY...): an installed program, from this folder's main.cpp.
function(rdmawatch_program name)
  add_executable(${name} main.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${name})
endfunction()

# Everything that ctest runs.
add_custom_target(unit_tests)

# rdmawatch_test(NAME DEPENDENCY...): a GoogleTest program in build/tests/bin.
function(rdmawatch_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main ${ARGN})
  # Optimising test bodies doubles their compile time and checks nothing more.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(unit_tests ${name})
  set(seconds 120)
  if(RDMAWATCH_SANITIZE)
    set(seconds 400)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT ${seconds} LABELS ${name})
endfunction()
