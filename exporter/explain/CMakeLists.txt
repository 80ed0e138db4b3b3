rdmawatch_library(explain ceiling host snapshot nlohmann_json::nlohmann_json)
