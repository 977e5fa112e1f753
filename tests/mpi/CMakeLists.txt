include(${PROJECT_SOURCE_DIR}/cmake/DescentMpi.cmake)
if(NOT MPI_FOUND)
  return()
endif()

add_executable(mpi_tests main.cpp mpi_test.cpp)
target_link_libraries(mpi_tests PRIVATE descent_test_support MPI::MPI_CXX)
target_compile_options(mpi_tests PRIVATE ${descent_unoptimized_if_quick})

# A hang is the fault that these tests look for, hence the time-outs.
function(descent_add_mpi_test name ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                                $<TARGET_FILE:mpi_tests> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 RUN_SERIAL ON ENVIRONMENT
    "${DESCENT_MPI_ENVIRONMENT};DESCENT_TEST_CHECKPOINT=${CMAKE_CURRENT_BINARY_DIR}/killed.ckpt")
endfunction()

foreach(ranks 1 2 3)
  descent_add_mpi_test(mpi_${ranks}_ranks ${ranks})
endforeach()

descent_add_mpi_test(mpi_killed_on_3_ranks 3 "[killed]")
descent_add_mpi_test(mpi_resumed_on_2_ranks 2 "[resumed]")
set_tests_properties(mpi_killed_on_3_ranks PROPERTIES WILL_FAIL ON FIXTURES_SETUP killed_job)
set_tests_properties(mpi_resumed_on_2_ranks PROPERTIES FIXTURES_REQUIRED killed_job)
