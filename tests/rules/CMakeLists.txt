descent_add_test(rules catalog.cpp contract_test.cpp drivers_test.cpp extremes_test.cpp
  matrices_test.cpp reference_test.cpp)
