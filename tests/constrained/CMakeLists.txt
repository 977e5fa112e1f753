include(library.cmake)
descent_add_test(constrained corpus_test.cpp sparse_test.cpp sqp_test.cpp)
target_link_libraries(constrained_tests PRIVATE descent_constrained)
