rdmawatch_library(snapshot host)
