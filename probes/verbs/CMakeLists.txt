rdmawatch_library(verbs base PkgConfig::ibverbs PkgConfig::numa)
