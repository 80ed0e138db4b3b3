rdmawatch_library(base fmt::fmt spdlog::spdlog tl::expected yaml-cpp Threads::Threads)
