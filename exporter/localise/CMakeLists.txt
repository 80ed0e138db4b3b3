rdmawatch_library(localise paths)
