rdmawatch_library(verbs host ${CMAKE_DL_LIBS} PkgConfig::ibverbs PkgConfig::numa)
