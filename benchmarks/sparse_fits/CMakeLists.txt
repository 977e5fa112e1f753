find_package(Ceres REQUIRED)

# A library of its own, so that its Eigen, built for this CPU, never mixes with ours.
add_library(sparse_fits_ceres SHARED ceres.cpp)
set_target_properties(sparse_fits_ceres PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(sparse_fits_ceres PUBLIC "${PROJECT_SOURCE_DIR}/examples")
target_compile_options(sparse_fits_ceres PRIVATE -O3 -march=native)
target_compile_definitions(sparse_fits_ceres PRIVATE NDEBUG EIGEN_DONT_PARALLELIZE)
target_link_libraries(sparse_fits_ceres PRIVATE Ceres::ceres descent::descent)

add_executable(sparse_fits main.cpp ours.cpp problems.cpp)
target_link_libraries(sparse_fits PRIVATE bench_support sparse_fits_ceres)
