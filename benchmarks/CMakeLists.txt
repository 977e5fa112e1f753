# benchmarks/run builds these with -O2 and no other flag for our side.

descent_require(CLI11)
descent_require(fmt)
find_package(benchmark REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(bench_support STATIC support/race.cpp)
target_include_directories(bench_support PUBLIC .)
target_compile_definitions(bench_support PUBLIC EIGEN_DONT_PARALLELIZE)
target_link_libraries(bench_support
  PUBLIC descent::descent descent_warnings fmt::fmt OpenMP::OpenMP_CXX
  PRIVATE benchmark::benchmark CLI11::CLI11)

add_executable(bench_interfaces interfaces/main.cpp interfaces/steps.cpp interfaces/drivers.cpp
  interfaces/simple_rules.cpp interfaces/bare_loops.cpp interfaces/training.cpp
  interfaces/checkpoints.cpp)
set_source_files_properties(interfaces/bare_loops.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-march=native;-fno-math-errno")
target_link_libraries(bench_interfaces PRIVATE bench_support)

add_executable(bench_sparse_epoch sparse_epoch.cpp)
target_link_libraries(bench_sparse_epoch PRIVATE bench_support)

add_library(sparse_logistic MODULE sparse_logistic.cpp)
target_link_libraries(sparse_logistic PRIVATE descent::descent descent_warnings)

include(${PROJECT_SOURCE_DIR}/cmake/DescentMpi.cmake)
if(MPI_FOUND)
  add_executable(bench_mpi mpi_scaling.cpp)
  target_link_libraries(bench_mpi PRIVATE bench_support MPI::MPI_CXX)
  descent_run_on_two_ranks(bench_mpi_run bench_mpi)
endif()

find_package(Python3 REQUIRED)
add_custom_target(bench_compile_run
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/compile_time.py ${CMAKE_CXX_COMPILER}
          $<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>
  USES_TERMINAL VERBATIM)

set(DESCENT_PEERS "" CACHE PATH "A prefix that holds libtorch and ensmallen")
set(DESCENT_PEER_FLAGS "-O3;-march=native;-fno-math-errno" CACHE STRING "How to compile the peers")
if(DESCENT_PEERS)
  # A library of its own, so that nothing built for this CPU mixes with our side.
  add_library(peers SHARED peers/ensmallen.cpp peers/move_bytes.cpp peers/torch.cpp)
  target_compile_features(peers PRIVATE cxx_std_20)
  target_compile_options(peers PRIVATE ${DESCENT_PEER_FLAGS} -fopenmp-simd)
  target_compile_definitions(peers PRIVATE ARMA_NO_DEBUG ARMA_DONT_USE_OPENMP ARMA_DONT_USE_WRAPPER)
  target_include_directories(peers PRIVATE .)
  target_include_directories(peers SYSTEM PRIVATE
    ${DESCENT_PEERS}/include ${DESCENT_PEERS}/include/torch/csrc/api/include)
  # libtorch needs the C++ runtime that comes with it.
  target_link_options(peers PUBLIC -L${DESCENT_PEERS}/lib -Wl,-rpath,${DESCENT_PEERS}/lib)
  target_link_libraries(peers PRIVATE torch_cpu c10)

  add_executable(bench_peers peers/main.cpp)
  target_link_libraries(bench_peers PRIVATE bench_support peers)
endif()

add_subdirectory(constraints)
add_subdirectory(derivatives)
add_subdirectory(fitting)
add_subdirectory(lbfgs)
add_subdirectory(rules)
add_subdirectory(sparse_fits)
