rdmawatch_library(schedule peer ceiling snapshot)
