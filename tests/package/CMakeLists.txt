# Builds and runs consumer/, an outside project, in each way that it can get hold of descent.

get_target_property(eigen_include_dirs Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
list(GET eigen_include_dirs 0 eigen_include_dir)

# The consumer builds <program>.cpp, and links descent::<library>.
function(add_package_test name way library program)
  add_test(NAME package.${name} COMMAND "${CMAKE_COMMAND}"
    -D WAY=${way}
    -D LIBRARY=${library}
    -D PROGRAM=${program}
    -D "SOURCE=${PROJECT_SOURCE_DIR}"
    -D "WORK=${CMAKE_CURRENT_BINARY_DIR}/${name}"
    -D "GENERATOR=${CMAKE_GENERATOR}"
    -D "COMPILER=${CMAKE_CXX_COMPILER}"
    -D "FLAGS=${CMAKE_CXX_FLAGS}"
    -D "EIGEN_PACKAGE=${Eigen3_DIR}"
    -D "EIGEN_HEADERS=${eigen_include_dir}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake")
  # An installed descent needs an installed Eigen.
  if(way STREQUAL "find_package" AND NOT Eigen3_FOUND)
    set_tests_properties(package.${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

foreach(way fetch_content find_package)
  add_package_test(${way} ${way} descent main)
  add_package_test(${way}_compiled ${way} compiled solvers)
endforeach()

# These differ from the above only in where Eigen's headers come from.
foreach(way own_eigen downloaded_eigen)
  add_package_test(${way} ${way} descent layout)
endforeach()
