find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
rdmawatch_library(test_support base GTest::gmock ${RAPIDCHECK_LIBRARY})
set_source_files_properties(files.cpp PROPERTIES COMPILE_DEFINITIONS SOURCE_DIR="${PROJECT_SOURCE_DIR}")
