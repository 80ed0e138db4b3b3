rdmawatch_library(fake_verbs verbs)
