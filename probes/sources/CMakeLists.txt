rdmawatch_library(sources host)
