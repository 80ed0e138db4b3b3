rdmawatch_library(base fmt::fmt spdlog::spdlog tl::expected Threads::Threads)
