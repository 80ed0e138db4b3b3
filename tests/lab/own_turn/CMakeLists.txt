add_library(own_turn MODULE own_turn.cpp)
target_link_libraries(own_turn PRIVATE project_options)
set_target_properties(own_turn PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
