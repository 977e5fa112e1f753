set(DESCENT_IPOPT "" CACHE PATH "A prefix that holds Ipopt")
include(${PROJECT_SOURCE_DIR}/tests/constrained/library.cmake)

set(modules corpus lbfgs sqp)
if(DESCENT_IPOPT)
  add_library(ipopt_peer INTERFACE)
  target_include_directories(ipopt_peer SYSTEM INTERFACE ${DESCENT_IPOPT}/include/coin-or)
  # Ipopt needs the C++ runtime that comes with it.
  target_link_options(ipopt_peer INTERFACE -L${DESCENT_IPOPT}/lib -Wl,-rpath,${DESCENT_IPOPT}/lib)
  target_link_libraries(ipopt_peer INTERFACE ipopt)
  list(APPEND modules ipopt)
endif()

foreach(module IN LISTS modules)
  add_library(constraints_${module} MODULE ${module}.cpp)
  target_link_libraries(constraints_${module} PRIVATE
    descent::descent descent_constrained descent_warnings)
endforeach()

if(DESCENT_IPOPT)
  target_link_libraries(constraints_ipopt PRIVATE ipopt_peer)

  add_executable(constraints_timing timing.cpp pendulum_ipopt.cpp
    ${PROJECT_SOURCE_DIR}/tests/support/allocations.cpp)
  target_link_libraries(constraints_timing PRIVATE bench_support descent_constrained ipopt_peer)
endif()
