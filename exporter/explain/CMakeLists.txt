rdmawatch_library(explain diagnosis host nlohmann_json::nlohmann_json)
