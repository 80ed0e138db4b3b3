set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
# Line tables are enough for a backtrace or a profile, and compile much faster than full debug data.
set(CMAKE_CXX_FLAGS_RELWITHDEBINFO "-O2 -g1 -DNDEBUG")

add_library(project_options INTERFACE)
target_include_directories(project_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(project_options INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  -fstack-protector-strong
  # GCC 12 reports these inside std::string and std::optional when it optimises.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
  $<$<BOOL:${RDMAWATCH_WERROR}>:-Werror>)

set(RDMAWATCH_SANITIZE "" CACHE STRING "address (with undefined behaviour), thread, or fuzz (address, for libFuzzer)")
if(RDMAWATCH_SANITIZE)
  set(memory_checks -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  if(RDMAWATCH_SANITIZE STREQUAL "address")
    set(sanitizers -O0 ${memory_checks})
  elseif(RDMAWATCH_SANITIZE STREQUAL "thread")
    set(sanitizers -O0 -fsanitize=thread)
  elseif(RDMAWATCH_SANITIZE STREQUAL "fuzz")
    set(sanitizers -O1 ${memory_checks} -fsanitize=fuzzer-no-link -Wno-deprecated-declarations)
  else()
    message(FATAL_ERROR "RDMAWATCH_SANITIZE is \"${RDMAWATCH_SANITIZE}\"; give address, thread or fuzz")
  endif()
  set(CMAKE_CXX_FLAGS_RELWITHDEBINFO "-g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
  add_compile_options(${sanitizers})
  add_link_options(${sanitizers})
endif()

option(CMAKE_UNITY_BUILD "Compile each folder as one file, which halves the time" ON)
if(CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  # GCC takes the parts of that file for headers.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
