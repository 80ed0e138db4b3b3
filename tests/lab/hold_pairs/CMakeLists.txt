add_executable(hold_pairs hold_pairs.cpp)
target_link_libraries(hold_pairs PRIVATE project_options PkgConfig::ibverbs Threads::Threads)
set_target_properties(hold_pairs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
