include(../support/Headers.cmake)

foreach(header IN LISTS headers)
  file(STRINGS "${PROJECT_SOURCE_DIR}/include/${header}" includes_of_${header} REGEX "^#include ")
  list(APPEND outside_includes ${includes_of_${header}})
endforeach()
list(FILTER outside_includes INCLUDE REGEX "^#include <")

# Finds the headers that include <Eigen/Core>, directly or through another.
set(with_eigen "Eigen/Core")
set(found ON)
while(found)
  set(found OFF)
  list(JOIN with_eigen "|" pattern)
  foreach(header IN LISTS headers)
    if(NOT header IN_LIST with_eigen AND "${includes_of_${header}}" MATCHES "${pattern}")
      list(APPEND with_eigen ${header})
      set(found ON)
    endif()
  endforeach()
endwhile()

# Each public header compiles alone. Those that include Eigen anyway get it precompiled.
add_library(headers_alone OBJECT)
target_link_libraries(headers_alone PRIVATE descent::descent descent_warnings)
target_precompile_headers(headers_alone PRIVATE <Eigen/Core>)
set(public_headers ${headers})
list(FILTER public_headers EXCLUDE REGEX "/.*/")
foreach(header IN LISTS public_headers)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include <${header}>\n")
  target_sources(headers_alone PRIVATE "${source}")
  if(NOT header IN_LIST with_eigen)
    set_source_files_properties("${source}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
endforeach()

# All of them compile in two files of one program, after the macros of <windows.h> and Qt. The
# hosts suite uses their real headers.
list(REMOVE_DUPLICATES outside_includes)
list(TRANSFORM outside_includes REPLACE "#include (<[^>]*>).*" "#if __has_include(\\1)\n#include \\1\n#endif")
list(TRANSFORM headers REPLACE ".+" "#include <\\0>")
set(other_macros near far small interface pascal IN OUT ERROR slots signals emit foreach forever)
list(TRANSFORM other_macros REPLACE ".+" "#define \\0 )  // NOLINT")
string(JOIN "\n" text
  "#pragma once" ${outside_includes}
  "#define min(a, b) the_min_macro_was_expanded  // NOLINT"
  "#define max(a, b) the_max_macro_was_expanded  // NOLINT"
  ${other_macros}
  ${headers} "")
file(CONFIGURE OUTPUT all_headers.hpp CONTENT "@text@" @ONLY)
file(CONFIGURE OUTPUT second_file.cpp CONTENT "#include \"all_headers.hpp\"\n")

add_executable(headers_together main.cpp "${CMAKE_CURRENT_BINARY_DIR}/second_file.cpp")
target_include_directories(headers_together PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(headers_together PRIVATE EIGEN_INITIALIZE_MATRICES_BY_NAN)
target_link_libraries(headers_together PRIVATE descent::descent descent_warnings Threads::Threads)
target_compile_options(headers_together PRIVATE ${descent_unoptimized})
add_test(NAME headers COMMAND headers_together)

add_test(NAME headers.layers COMMAND "${CMAKE_COMMAND}"
  "-DSOURCE=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake")
