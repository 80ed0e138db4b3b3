rdmawatch_library(peer traffic http ceiling nlohmann_json::nlohmann_json OpenSSL::Crypto)
