file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
  "${PROJECT_SOURCE_DIR}/include/descent/*.hpp")
list(FILTER headers EXCLUDE REGEX "mpi")

# Each header compiles alone.
add_library(headers_alone OBJECT)
target_link_libraries(headers_alone PRIVATE descent::descent descent_warnings)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(headers_alone PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp")
  file(STRINGS "${PROJECT_SOURCE_DIR}/include/${header}" lines REGEX "^#include <")
  list(APPEND outside_includes ${lines})
endforeach()

# All of them compile in two files of one program, after the macros of <windows.h>.
list(REMOVE_DUPLICATES outside_includes)
list(TRANSFORM outside_includes REPLACE "#include (<[^>]*>).*" "#if __has_include(\\1)\n#include \\1\n#endif")
list(TRANSFORM headers REPLACE ".+" "#include <\\0>")
string(JOIN "\n" text
  "#pragma once" ${outside_includes}
  "#define min(a, b) the_min_macro_was_expanded  // NOLINT"
  "#define max(a, b) the_max_macro_was_expanded  // NOLINT"
  ${headers} "")
file(CONFIGURE OUTPUT all_headers.hpp CONTENT "@text@" @ONLY)
file(CONFIGURE OUTPUT second_file.cpp CONTENT "#include \"all_headers.hpp\"\n")

add_executable(headers_together main.cpp "${CMAKE_CURRENT_BINARY_DIR}/second_file.cpp")
target_include_directories(headers_together PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(headers_together PRIVATE EIGEN_INITIALIZE_MATRICES_BY_NAN)
target_link_libraries(headers_together PRIVATE descent::descent descent_warnings Threads::Threads)
add_test(NAME headers COMMAND headers_together)
