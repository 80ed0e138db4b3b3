rdmawatch_library(peer traffic http nlohmann_json::nlohmann_json OpenSSL::Crypto)
