find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
rdmawatch_test(ceiling_test ceiling ${RAPIDCHECK_LIBRARY})
