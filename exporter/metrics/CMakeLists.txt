rdmawatch_library(metrics host diagnosis PkgConfig::prometheus)
