rdmawatch_library(host base PkgConfig::mnl)
target_link_libraries(host PRIVATE nlohmann_json::nlohmann_json PkgConfig::mad)
