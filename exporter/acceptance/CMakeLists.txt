rdmawatch_library(acceptance fleet)
