add_executable(large_rack large_rack.cpp)
target_link_libraries(large_rack PRIVATE simulated_rack)
target_compile_options(large_rack PRIVATE -O0)
set_target_properties(large_rack PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
