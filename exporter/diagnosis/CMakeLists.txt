rdmawatch_library(diagnosis snapshot ceiling)
