# Lets Open MPI start our own programs in a container, as root and with more ranks than cores.
set(DESCENT_MPI_ENVIRONMENT
  OMPI_ALLOW_RUN_AS_ROOT=1
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1
  OMPI_MCA_btl_vader_single_copy_mechanism=none
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)

# Adds the target <name>, which runs <program> on two ranks.
function(descent_run_on_two_ranks name program)
  add_custom_target(${name}
    COMMAND ${CMAKE_COMMAND} -E env ${DESCENT_MPI_ENVIRONMENT}
            ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:${program}>
    DEPENDS ${program} USES_TERMINAL VERBATIM)
endfunction()
