# Sets `headers` to the library's headers that need no MPI, as an #include names them.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
  "${PROJECT_SOURCE_DIR}/include/descent/*.hpp")
list(FILTER headers EXCLUDE REGEX "mpi(/|\\.hpp)")
