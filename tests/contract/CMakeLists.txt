descent_add_test(contract hard_cases_test.cpp planted_test.cpp)
target_compile_options(contract_tests PRIVATE ${descent_unoptimized})

# The models are called millions of times, so they keep the optimization of the build type.
add_library(contract_models OBJECT planted.cpp)
target_link_libraries(contract_models PRIVATE descent_test_support)
target_link_libraries(contract_tests PRIVATE contract_models)
