add_library(cage MODULE cage.cpp)
target_link_libraries(cage PRIVATE project_options PkgConfig::mnl)
set_target_properties(cage PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
