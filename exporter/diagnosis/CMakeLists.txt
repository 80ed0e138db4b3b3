rdmawatch_library(diagnosis snapshot ceiling localise)
