add_library(null_device MODULE null_device.cpp)
target_link_libraries(null_device PRIVATE project_options)
target_include_directories(null_device PRIVATE ${ibverbs_INCLUDE_DIRS})
set_target_properties(null_device PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
