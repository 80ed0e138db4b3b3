rdmawatch_library(base fmt::fmt spdlog::spdlog tl::expected yaml-cpp Threads::Threads)
target_link_libraries(base PRIVATE PkgConfig::re2 PkgConfig::utf8proc OpenSSL::Crypto nlohmann_json::nlohmann_json)
