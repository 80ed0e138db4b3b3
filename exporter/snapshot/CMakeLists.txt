rdmawatch_library(snapshot host paths)
