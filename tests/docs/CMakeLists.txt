# Every cpp block in the README and docs/ is a whole program. Each is built and run, but those
# that use MPI, which are built where MPI is found.

option(DESCENT_TEST_ONLY_MPI_DOCS "Build only the programs of the manual that use MPI" OFF)

include("${PROJECT_SOURCE_DIR}/cmake/DescentMpi.cmake")

add_library(docs_support INTERFACE)
target_link_libraries(docs_support INTERFACE ${descent_library} descent_warnings Threads::Threads
  $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
# A page may name a value only to show it.
target_compile_options(docs_support INTERFACE
  "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0;-Wno-unused>")

add_library(docs_includes OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/includes.cpp")
file(CONFIGURE OUTPUT includes.cpp CONTENT "")
target_link_libraries(docs_includes PRIVATE docs_support)
target_precompile_headers(docs_includes PRIVATE <descent/descent.hpp>)

# The programs use the same templates, so DESCENT_QUICK_TESTS compiles them as one file, joined.cpp.
# Each gets a namespace, and ends with its main, which there needs a return statement.
function(join_block name code)
  string(REGEX MATCHALL "#include [^\n]*\n" includes "${code}")
  string(REGEX REPLACE "#include [^\n]*\n" "" code "${code}")
  string(REGEX REPLACE "}\n*$" "  return 0;\n}\n" code "${code}")
  list(JOIN includes "" includes)
  set_property(DIRECTORY APPEND_STRING PROPERTY joined_includes "${includes}")
  set_property(DIRECTORY APPEND_STRING PROPERTY joined_programs "namespace ${name} {${code}}\n")
  set_property(DIRECTORY APPEND_STRING PROPERTY joined_calls
    "  if (name == \"${name}\") return ${name}::main();\n")
endfunction()

function(add_block name code)
  set(uses_mpi OFF)
  if(code MATCHES "descent/mpi\\.hpp")
    set(uses_mpi ON)
  endif()
  if((uses_mpi AND NOT MPI_FOUND) OR (DESCENT_TEST_ONLY_MPI_DOCS AND NOT uses_mpi))
    return()
  endif()
  file(CONFIGURE OUTPUT ${name}/main.cpp CONTENT "@code@" @ONLY)
  if(DESCENT_QUICK_TESTS AND NOT uses_mpi AND code MATCHES "\nint main\\(\\) {")
    join_block(${name} "${code}")
    set(command docs_joined ${name})
  else()
    add_executable(docs_${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}/main.cpp")
    target_link_libraries(docs_${name} PRIVATE docs_support)
    if(uses_mpi)
      target_link_libraries(docs_${name} PRIVATE MPI::MPI_CXX)
      return()
    endif()
    target_precompile_headers(docs_${name} REUSE_FROM docs_includes)
    set(command docs_${name})
  endif()
  add_test(NAME docs.${name} COMMAND ${command}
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

foreach(part joined_includes joined_programs joined_calls)
  get_directory_property(${part} ${part})
endforeach()
if(joined_programs)
  configure_file(joined.cpp.in joined.cpp @ONLY)
  add_executable(docs_joined "${CMAKE_CURRENT_BINARY_DIR}/joined.cpp")
  target_link_libraries(docs_joined PRIVATE docs_support)
endif()

if(TEST docs.README_1)
  add_test(NAME docs.quick_start_is_the_example COMMAND "${CMAKE_COMMAND}" -E compare_files
    --ignore-eol README_1/main.cpp "${PROJECT_SOURCE_DIR}/examples/quick_start.cpp")
endif()

add_test(NAME docs.reference_has_every_public_name COMMAND "${CMAKE_COMMAND}"
  "-DSOURCE=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/public_names.cmake")
