rdmawatch_library(web service metrics report ZLIB::ZLIB OpenSSL::SSL PkgConfig::crypt)
