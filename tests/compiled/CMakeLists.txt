# descent::compiled gives the bits of the headers, and right answers under a program's own flags.
# The program is built four times, so this suite is built only on request.

if(NOT "compiled" IN_LIST DESCENT_TEST_SUITES)
  return()
endif()

# Builds main.cpp as compiled_<name>, with the flags that follow.
function(add_program name library)
  add_executable(compiled_${name} main.cpp)
  target_link_libraries(compiled_${name} PRIVATE ${library} descent_warnings)
  target_compile_options(compiled_${name} PRIVATE ${ARGN})
endfunction()

add_program(header_only descent::descent)
add_program(linked descent::compiled)
add_test(NAME compiled_same_bits COMMAND "${CMAKE_COMMAND}"
  "-DFIRST=$<TARGET_FILE:compiled_header_only>" "-DSECOND=$<TARGET_FILE:compiled_linked>"
  "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/same_output.cmake")

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_program(fast descent::compiled -O2 -march=native -ffast-math -DNDEBUG -fno-exceptions -fno-rtti)
# At the link, this flag makes the whole process flush subnormal numbers to 0.
target_link_options(compiled_fast PRIVATE -ffast-math)
add_test(NAME compiled_fast COMMAND compiled_fast)

add_program(debug descent::compiled -O0 -UNDEBUG -D_GLIBCXX_DEBUG
  -DEIGEN_DEFAULT_DENSE_INDEX_TYPE=int -DEIGEN_MAX_ALIGN_BYTES=64 -DEIGEN_DEFAULT_TO_ROW_MAJOR
  -DEIGEN_DONT_VECTORIZE)
target_link_libraries(compiled_debug PRIVATE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
add_test(NAME compiled_debug COMMAND compiled_debug)

if(NOT CMAKE_NM)
  return()
endif()

# The layout of these types depends on flags.
add_test(NAME compiled_library_symbols COMMAND "${CMAKE_NM}" -C $<TARGET_FILE:descent_compiled>)
set_tests_properties(compiled_library_symbols PROPERTIES
  PASS_REGULAR_EXPRESSION "descent::detail::Termination<double>::"
  FAIL_REGULAR_EXPRESSION
    "Eigen::(Matrix|Array|DenseStorage)<;Eigen::[a-z_:]*aligned_(malloc|free|new|allocator);std::[_a-z0-9:]*vector<")

# Without optimization, every function that a file instantiates and uses leaves a symbol. Implicit
# destructors do not count, since `extern template` does not cover them.
add_library(compiled_user OBJECT user.cpp)
target_link_libraries(compiled_user PRIVATE descent::compiled descent_warnings)
target_compile_options(compiled_user PRIVATE -O0)
add_test(NAME compiled_user_symbols
  COMMAND "${CMAKE_NM}" -C --defined-only $<TARGET_OBJECTS:compiled_user>)
set_tests_properties(compiled_user_symbols PROPERTIES
  PASS_REGULAR_EXPRESSION "descent::detail::run_minimize<"
  FAIL_REGULAR_EXPRESSION "descent::detail::(StoppingTest|LineSearch|TrustRegion)<[a-z]+>::[^~]")
