rdmawatch_library(test_support base GTest::gmock)
set_source_files_properties(files.cpp PROPERTIES COMPILE_DEFINITIONS SOURCE_DIR="${PROJECT_SOURCE_DIR}")
