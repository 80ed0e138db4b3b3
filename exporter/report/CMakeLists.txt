rdmawatch_library(report diagnosis nlohmann_json::nlohmann_json)
