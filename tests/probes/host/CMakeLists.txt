rdmawatch_test(host_test host)
