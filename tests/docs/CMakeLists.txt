# Every cpp block in the README and docs/ is a whole program. Each is built and run, but those
# that use MPI, which are built where MPI is found.

option(DESCENT_TEST_ONLY_MPI_DOCS "Build only the programs of the manual that use MPI" OFF)

include("${PROJECT_SOURCE_DIR}/cmake/DescentMpi.cmake")

add_library(docs_support OBJECT "${CMAKE_CURRENT_BINARY_DIR}/support.cpp")
file(CONFIGURE OUTPUT support.cpp CONTENT "")
target_link_libraries(docs_support PUBLIC descent::descent descent_warnings Threads::Threads
  $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
target_precompile_headers(docs_support PRIVATE <descent/descent.hpp>)
# A page may name a value only to show it.
target_compile_options(docs_support PUBLIC "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0;-Wno-unused>")

function(add_block name code)
  set(uses_mpi OFF)
  if(code MATCHES "descent/mpi\\.hpp")
    set(uses_mpi ON)
  endif()
  if((uses_mpi AND NOT MPI_FOUND) OR (DESCENT_TEST_ONLY_MPI_DOCS AND NOT uses_mpi))
    return()
  endif()
  file(CONFIGURE OUTPUT ${name}/main.cpp CONTENT "@code@" @ONLY)
  add_executable(docs_${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}/main.cpp")
  target_link_libraries(docs_${name} PRIVATE docs_support)
  if(uses_mpi)
    target_link_libraries(docs_${name} PRIVATE MPI::MPI_CXX)
    return()
  endif()
  target_precompile_headers(docs_${name} REUSE_FROM docs_support)
  add_test(NAME docs.${name} COMMAND docs_${name}
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set_tests_properties(docs.${name} PROPERTIES TIMEOUT 60)
endfunction()

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  file(READ "${page}" rest)
  set(number 0)
  while(rest MATCHES "```cpp\n(.*)")
    set(rest "${CMAKE_MATCH_1}")
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} code)
    math(EXPR number "${number} + 1")
    add_block(${stem}_${number} "${code}")
  endwhile()
endforeach()

if(TARGET docs_README_1)
  add_test(NAME docs.quick_start_is_the_example COMMAND "${CMAKE_COMMAND}" -E compare_files
    --ignore-eol README_1/main.cpp "${PROJECT_SOURCE_DIR}/examples/quick_start.cpp")
endif()

add_test(NAME docs.reference_has_every_public_name COMMAND "${CMAKE_COMMAND}"
  "-DSOURCE=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/public_names.cmake")
