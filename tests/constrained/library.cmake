# The problems as a library, for tests and benchmarks: include this file and link descent_constrained.
include("${CMAKE_CURRENT_LIST_DIR}/../corpus/library.cmake")
if(NOT TARGET descent_constrained)
  set(sources families judge model problem published)
  list(TRANSFORM sources REPLACE ".+" "${CMAKE_CURRENT_LIST_DIR}/\\0.cpp")
  add_library(descent_constrained STATIC EXCLUDE_FROM_ALL ${sources})
  set_target_properties(descent_constrained PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON)
  target_link_libraries(descent_constrained
    PUBLIC descent_corpus PRIVATE Eigen3::Eigen descent_warnings)
  target_compile_definitions(descent_constrained PRIVATE
    CONSTRAINED_PUBLISHED="${CMAKE_CURRENT_LIST_DIR}/published.txt")
  target_compile_options(descent_constrained PRIVATE
    "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-fno-fast-math;-ffp-contract=off>")
endif()
