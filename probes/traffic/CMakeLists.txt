rdmawatch_library(traffic verbs)
