descent_add_test(algebra algebra_test.cpp spectra_test.cpp zeros_test.cpp)
# These instantiate so much of Eigen that GCC is slower on them joined than apart.
set_target_properties(algebra_tests PROPERTIES UNITY_BUILD OFF)
