include(library.cmake)
descent_add_test(corpus automatic_test.cpp corpus_test.cpp differences_test.cpp families_test.cpp
  lbfgs_test.cpp)
target_link_libraries(corpus_tests PRIVATE descent_corpus)
