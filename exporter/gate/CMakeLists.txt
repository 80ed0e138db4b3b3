rdmawatch_library(gate report http)
