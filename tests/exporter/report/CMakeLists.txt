rdmawatch_test(report_test report)
