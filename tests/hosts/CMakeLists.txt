# Builds and runs checks.cpp in the surroundings that users' programs give the library.

set(DESCENT_TEST_HOSTS "eigen_types" CACHE STRING
  "Some of: plain, eigen_types, eigen_tuning, qt, windows, cuda")

include(../support/Headers.cmake)
list(TRANSFORM headers REPLACE ".+" "#include <\\0>")
string(JOIN "\n" text "#pragma once" ${headers} "")
file(CONFIGURE OUTPUT all_headers.hpp CONTENT "@text@" @ONLY)

# Eigen's macros that change types and meanings, and those that change only the code generated.
set(eigen_types_definitions
  EIGEN_DEFAULT_TO_ROW_MAJOR EIGEN_DEFAULT_DENSE_INDEX_TYPE=int EIGEN_NO_AUTOMATIC_RESIZING
  EIGEN_INITIALIZE_MATRICES_BY_NAN EIGEN_MPL2_ONLY EIGEN_NO_IO EIGEN_INTERNAL_DEBUGGING)
set(eigen_tuning_definitions
  EIGEN_DONT_VECTORIZE EIGEN_MAX_ALIGN_BYTES=0 EIGEN_MAX_STATIC_ALIGN_BYTES=0 EIGEN_FAST_MATH=0
  EIGEN_UNALIGNED_VECTORIZE=0 EIGEN_UNROLLING_LIMIT=0 EIGEN_STACK_ALLOCATION_LIMIT=4096
  EIGEN_DONT_PARALLELIZE EIGEN_INITIALIZE_MATRICES_BY_ZERO EIGEN_NO_DEBUG EIGEN_RUNTIME_NO_MALLOC)
set(qt_header "<QtCore>")
set(windows_header "<windows.h>")

foreach(host IN LISTS DESCENT_TEST_HOSTS)
  set(target hosts_${host})
  set(source checks.cpp)
  if(host STREQUAL "cuda")
    enable_language(CUDA)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/cuda.cu")
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"hosts/checks.cpp\"\n")
  elseif(DEFINED ${host}_header)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${host}.cpp")
    file(CONFIGURE OUTPUT "${source}"
      CONTENT "#include ${${host}_header}\n#include \"hosts/checks.cpp\"\n")
  endif()
  add_executable(${target} "${source}")
  target_include_directories(${target} PRIVATE
    .. "${CMAKE_CURRENT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/examples")
  target_compile_definitions(${target} PRIVATE ${${host}_definitions})
  target_link_libraries(${target} PRIVATE descent::descent Threads::Threads)
  if(host STREQUAL "eigen_types")
    # Without -Wconversion: descent::Index stays 64 bits wide, and narrows where Eigen takes it.
    target_compile_options(${target} PRIVATE ${descent_unoptimized}
      "$<$<CXX_COMPILER_ID:GNU>:-Werror=narrowing>" "$<$<BOOL:${MSVC}>:/bigobj;/utf-8>")
  else()
    target_link_libraries(${target} PRIVATE descent_warnings)
    target_compile_options(${target} PRIVATE ${descent_unoptimized_if_quick})
  endif()
  add_test(NAME hosts.${host} COMMAND ${target})
endforeach()

if(TARGET hosts_qt)
  find_package(Qt6 REQUIRED COMPONENTS Core)
  target_link_libraries(hosts_qt PRIVATE Qt6::Core)
endif()
if(TARGET hosts_cuda)
  # The program has no kernel, so it needs no GPU. A .cpp file joins it, in which Eigen vectorises.
  target_sources(hosts_cuda PRIVATE beside_cuda.cpp)
  # CMake before 3.25.2 does not know nvcc's flag for C++20. The warnings left out are about Eigen's
  # __device__ functions, which no kernel calls here.
  target_compile_options(hosts_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;\
--diag-suppress=20011,20012,20014,20015;--Werror=all-warnings>")
endif()
