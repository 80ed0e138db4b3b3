rdmawatch_library(http base civetweb)
