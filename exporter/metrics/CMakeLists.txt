rdmawatch_library(metrics host snapshot PkgConfig::prometheus)
