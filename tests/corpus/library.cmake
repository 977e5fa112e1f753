# The problems as a library, for tests and benchmarks: include this file and link descent_corpus.
if(NOT TARGET descent_corpus)
  set(sources andrei bounded corpus families fits formula minimum more_garbow_hillstrom)
  list(TRANSFORM sources REPLACE ".+" "${CMAKE_CURRENT_LIST_DIR}/\\0.cpp")
  add_library(descent_corpus STATIC EXCLUDE_FROM_ALL ${sources})
  set_target_properties(descent_corpus PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON)
  target_include_directories(descent_corpus PUBLIC "${CMAKE_CURRENT_LIST_DIR}/..")
  target_link_libraries(descent_corpus PRIVATE descent_warnings)
  # The check needs exact arithmetic, and the counts should not depend on the processor.
  # Its formulas take most of the suite's time.
  target_compile_options(descent_corpus PRIVATE
    "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O3;-fno-fast-math;-ffp-contract=off>")
endif()
