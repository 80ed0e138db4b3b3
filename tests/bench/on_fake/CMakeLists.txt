add_executable(rdmawatch_on_fake on_fake.cpp)
target_link_libraries(rdmawatch_on_fake PRIVATE cli fake_verbs)
target_link_options(rdmawatch_on_fake PRIVATE LINKER:--wrap=bind)
set_target_properties(rdmawatch_on_fake PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
