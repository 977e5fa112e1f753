descent_add_test(rules OPTIMIZED catalog.cpp contract_test.cpp drivers_test.cpp extremes_test.cpp
  matrices_test.cpp penalty_test.cpp reference_test.cpp)
