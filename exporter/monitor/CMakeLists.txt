rdmawatch_library(monitor host snapshot)
