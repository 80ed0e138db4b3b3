rdmawatch_test(load_test load config fake_verbs)
add_dependencies(load_test stand_in_cuda)
target_compile_definitions(load_test PRIVATE STAND_IN_CUDA="$<TARGET_FILE:stand_in_cuda>")
