# Each mistake in mistakes.cpp must give one short compile error that says what to write.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  return()
endif()

set(source "${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")

# With no mistake chosen, the file compiles.
add_library(mistakes OBJECT mistakes.cpp)
target_link_libraries(mistakes PRIVATE ${descent_library} descent_warnings)
target_compile_options(mistakes PRIVATE ${descent_unoptimized})

separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
if(NOT DESCENT_HEADER_ONLY)
  set(definitions -DDESCENT_COMPILED)
endif()
set(compiler "${CMAKE_CXX_COMPILER}" ${flags} -std=c++${CMAKE_CXX_STANDARD}
  "-I${PROJECT_SOURCE_DIR}/include" ${definitions}
  "-isystem$<JOIN:$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-isystem>")

# The file is compiled once for each mistake, so its includes are precompiled.
file(STRINGS "${source}" includes REGEX "^#include <")
string(JOIN "\n" includes ${includes} "")
set(header "${CMAKE_CURRENT_BINARY_DIR}/includes.hpp")
file(CONFIGURE OUTPUT "${header}" CONTENT "@includes@" @ONLY)
add_custom_command(OUTPUT "${header}.gch"
  COMMAND "${compiler}" -c -x c++-header "${header}" -o "${header}.gch" -MD -MF "${header}.d"
  DEPFILE "${header}.d" DEPENDS "${header}" COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(mistakes_includes ALL DEPENDS "${header}.gch")
add_dependencies(mistakes mistakes_includes)
set(compile ${compiler} -fsyntax-only -include "${header}" "${source}")

set(pattern "^#(el)?if defined\\(([A-Z_]+)\\) +// (.*)")
file(STRINGS "${source}" lines REGEX "${pattern}")
foreach(line IN LISTS lines)
  string(REGEX MATCH "${pattern}" line "${line}")
  string(TOLOWER ${CMAKE_MATCH_2} name)
  add_test(NAME mistakes.${name} COMMAND "${CMAKE_COMMAND}"
    "-DCOMPILE=${compile};-D${CMAKE_MATCH_2}" "-DADVICE=${CMAKE_MATCH_3}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/expect_error.cmake")
endforeach()
