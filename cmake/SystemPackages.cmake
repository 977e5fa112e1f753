# Lets a compiler that brings its own C library, such as conda's or MinGW, use Debian's packages.

set(debian_architecture ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_LIBRARY_ARCHITECTURE
   AND IS_DIRECTORY /usr/lib/${debian_architecture})
  set(CMAKE_LIBRARY_ARCHITECTURE ${debian_architecture})
  # This keeps the folder out of the run path, where its libstdc++ would hide the compiler's.
  list(APPEND CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES /usr/lib/${debian_architecture})
endif()

# If <target> has its headers in /usr/include, that folder is searched after the compiler's own.
function(descent_search_system_headers_last target)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if("/usr/include" IN_LIST folders)
    list(REMOVE_ITEM folders "/usr/include")
    set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${folders})
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_OPTIONS -idirafter/usr/include)
  endif()
endfunction()
