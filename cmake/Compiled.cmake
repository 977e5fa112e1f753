# Provides descent::compiled from the sources in <folder>. An installed descent holds the sources
# too, so the library always has the compiler and the flags of the project that links it. It is
# built only if something does.
function(descent_add_compiled folder)
  if(TARGET descent::compiled)
    return()
  endif()
  add_library(descent_compiled STATIC EXCLUDE_FROM_ALL "${folder}/float.cpp" "${folder}/double.cpp")
  add_library(descent::compiled ALIAS descent_compiled)
  target_link_libraries(descent_compiled PUBLIC descent::descent)
  target_compile_definitions(descent_compiled INTERFACE DESCENT_COMPILED)
  target_compile_options(descent_compiled PRIVATE
    $<$<BOOL:${MSVC}>:/bigobj> $<$<BOOL:${MINGW}>:-Wa,-mbig-obj>)
  # Each file instantiates the headers anew, so they cannot be joined.
  set_target_properties(descent_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
endfunction()
