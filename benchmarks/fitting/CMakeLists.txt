find_package(Ceres REQUIRED)

add_executable(fitting_nist nist.cpp)
target_link_libraries(fitting_nist PRIVATE bench_support CLI11::CLI11)

# A library of its own, so that its Eigen, built for this CPU, never mixes with ours. Every solver
# calls the residuals in it.
add_library(fitting_peers SHARED race_peers.cpp race_problems.cpp)
set_target_properties(fitting_peers PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_features(fitting_peers PRIVATE cxx_std_20)
target_compile_options(fitting_peers PRIVATE -O3 -march=native)
target_compile_definitions(fitting_peers PRIVATE NDEBUG EIGEN_DONT_PARALLELIZE)
target_link_libraries(fitting_peers PRIVATE Ceres::ceres)

add_executable(fitting_race race.cpp race_descent.cpp)
target_link_libraries(fitting_race PRIVATE bench_support fitting_peers)
