rdmawatch_library(peer paths http ceiling nlohmann_json::nlohmann_json OpenSSL::Crypto)
