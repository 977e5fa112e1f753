# Builds and runs consumer/, an outside project, in each way that it can get hold of descent.

get_target_property(eigen_include_dirs Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
list(GET eigen_include_dirs 0 eigen_include_dir)

foreach(way fetch_content find_package own_eigen downloaded_eigen)
  add_test(NAME package.${way} COMMAND "${CMAKE_COMMAND}"
    -D WAY=${way}
    -D "SOURCE=${PROJECT_SOURCE_DIR}"
    -D "WORK=${CMAKE_CURRENT_BINARY_DIR}/${way}"
    -D "GENERATOR=${CMAKE_GENERATOR}"
    -D "COMPILER=${CMAKE_CXX_COMPILER}"
    -D "FLAGS=${CMAKE_CXX_FLAGS}"
    -D "EIGEN_PACKAGE=${Eigen3_DIR}"
    -D "EIGEN_HEADERS=${eigen_include_dir}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake")
endforeach()

# An installed descent needs an installed Eigen.
if(NOT Eigen3_FOUND)
  set_tests_properties(package.find_package PROPERTIES DISABLED ON)
endif()
