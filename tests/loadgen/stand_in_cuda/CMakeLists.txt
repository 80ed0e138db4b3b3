add_library(stand_in_cuda MODULE stand_in_cuda.cpp)
target_link_libraries(stand_in_cuda PRIVATE project_options)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib/cuda)
