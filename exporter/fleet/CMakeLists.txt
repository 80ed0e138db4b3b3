rdmawatch_library(fleet report peer)
