rdmawatch_library(monitor sources snapshot)
