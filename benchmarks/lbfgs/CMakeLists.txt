descent_require(CLI11)
descent_require(fmt)
find_package(Ceres REQUIRED)
find_path(LBFGSPP_INCLUDE_DIR LBFGS.h REQUIRED)
find_library(LBFGSB_LIBRARY lbfgsb REQUIRED)

add_executable(lbfgs_nist nist.cpp)
target_link_libraries(lbfgs_nist PRIVATE descent::descent descent_warnings CLI11::CLI11 fmt::fmt)

include(${PROJECT_SOURCE_DIR}/tests/corpus/library.cmake)
add_library(lbfgs_bridge MODULE bridge.cpp)
target_link_libraries(lbfgs_bridge PRIVATE descent::descent descent_corpus descent_warnings)

add_executable(lbfgs_families families.cpp)
target_link_libraries(lbfgs_families PRIVATE descent::descent descent_corpus descent_warnings fmt::fmt)

add_executable(lbfgs_verdicts verdicts.cpp)
target_link_libraries(lbfgs_verdicts PRIVATE
  descent::descent descent_corpus descent_warnings CLI11::CLI11 fmt::fmt)

add_executable(lbfgs_memory memory.cpp)
target_link_libraries(lbfgs_memory PRIVATE bench_support)

# A library of its own, so that its Eigen, built for this CPU, never mixes with ours.
add_library(lbfgs_peers SHARED race_peers.cpp)
set_target_properties(lbfgs_peers PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_options(lbfgs_peers PRIVATE -O3 -march=native)
target_include_directories(lbfgs_peers SYSTEM PRIVATE ${LBFGSPP_INCLUDE_DIR})
target_link_libraries(lbfgs_peers PRIVATE Ceres::ceres ${LBFGSB_LIBRARY})

# Every solver calls the same objectives, made as quick as they can be.
add_executable(lbfgs_race race.cpp race_descent.cpp race_problems.cpp)
set_source_files_properties(race_descent.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(race_problems.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffast-math")
target_link_libraries(lbfgs_race PRIVATE
  descent::descent descent_warnings lbfgs_peers CLI11::CLI11 fmt::fmt)
