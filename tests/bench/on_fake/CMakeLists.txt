add_executable(rdmawatch_on_fake on_fake.cpp ../../lab/own_turn/own_turn.cpp)
target_link_libraries(rdmawatch_on_fake PRIVATE cli fake_verbs)
set_target_properties(rdmawatch_on_fake PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
