rdmawatch_library(snapshot base)
