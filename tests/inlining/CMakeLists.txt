# A kernel whose operations are left as calls gives the same results at a third of the speed.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR NOT CMAKE_NM)
  return()
endif()

add_library(inlining OBJECT main.cpp)
target_link_libraries(inlining PRIVATE descent::descent descent_warnings)
target_compile_options(inlining PRIVATE -O2)
add_test(NAME inlining COMMAND "${CMAKE_NM}" -C $<TARGET_OBJECTS:inlining>)
set_tests_properties(inlining PROPERTIES
  PASS_REGULAR_EXPRESSION "run_portably"
  FAIL_REGULAR_EXPRESSION " descent::detail::Avx(2|512)<float>::")
