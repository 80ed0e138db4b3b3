rdmawatch_library(load peer sources ceiling CLI11::CLI11)
target_compile_definitions(load PRIVATE RDMAWATCH_VERSION="${PROJECT_VERSION}")
rdmawatch_program(rdmawatch-load load)
