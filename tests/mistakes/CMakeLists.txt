# Each mistake in mistakes.cpp must give one short compile error that says what to write.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  return()
endif()

set(source "${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")

# With no mistake chosen, the file compiles.
add_library(mistakes OBJECT mistakes.cpp)
target_link_libraries(mistakes PRIVATE descent::descent descent_warnings)

separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
set(compile "${CMAKE_CXX_COMPILER}" ${flags} -std=c++20 -fsyntax-only
  "-I$<JOIN:$<TARGET_PROPERTY:mistakes,INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>" "${source}")

set(pattern "^#(el)?if defined\\(([A-Z_]+)\\) +// (.*)")
file(STRINGS "${source}" lines REGEX "${pattern}")
foreach(line IN LISTS lines)
  string(REGEX MATCH "${pattern}" line "${line}")
  string(TOLOWER ${CMAKE_MATCH_2} name)
  add_test(NAME mistakes.${name} COMMAND "${CMAKE_COMMAND}"
    "-DCOMPILE=${compile};-D${CMAKE_MATCH_2}" "-DADVICE=${CMAKE_MATCH_3}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/expect_error.cmake")
endforeach()
