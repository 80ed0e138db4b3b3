rdmawatch_test(load_test load config fake_verbs)
