rdmawatch_library(web service metrics report ZLIB::ZLIB)
