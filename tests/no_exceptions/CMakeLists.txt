if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  return()
endif()

# Without OpenMP too, to see that a request for threads is refused.
add_executable(no_exceptions main.cpp)
target_link_libraries(no_exceptions PRIVATE descent::descent descent_warnings Threads::Threads)
target_compile_options(no_exceptions PRIVATE -fno-exceptions -fno-rtti ${descent_unoptimized_if_quick})

add_test(NAME no_exceptions COMMAND no_exceptions)
add_test(NAME no_exceptions.step COMMAND no_exceptions step)
add_test(NAME no_exceptions.threads COMMAND no_exceptions threads)
set_tests_properties(no_exceptions.step PROPERTIES
  PASS_REGULAR_EXPRESSION "NaN or infinite at index 1\naborted")
set_tests_properties(no_exceptions.threads PROPERTIES
  PASS_REGULAR_EXPRESSION "threads is 2, but this build has no OpenMP.*\naborted")
