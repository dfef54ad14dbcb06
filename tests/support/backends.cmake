# test_on_each_backend(NAME RANKS n [LABELS ...] [BEFORE command...] COMMAND program...) adds the
# test NAME.BACKEND for each backend that is built, and for each MPI. It starts the program with that
# backend's launcher, behind the BEFORE command. The labels are not for the MPIs.
function(test_on_each_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" RANKS "LABELS;BEFORE;COMMAND")
  get_property(mpi_kinds GLOBAL PROPERTY FERRY_MPI_KINDS)
  set(loopback_only UCX_TLS=sm,self UCX_NET_DEVICES=lo FI_TCP_IFACE=lo
      OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo)

  foreach(kind inmem socket ucx ${mpi_kinds})
    set(launch ${PROJECT_BINARY_DIR}/bin/ferry run)
    set(environment FERRY_BACKEND=${kind})
    set(labels ${arg_LABELS})
    if(kind IN_LIST mpi_kinds)
      get_property(launch GLOBAL PROPERTY FERRY_MPI_LAUNCHER_${kind})
      set(environment FERRY_BACKEND=mpi FERRY_MPI_LIBRARY=${kind} OMPI_ALLOW_RUN_AS_ROOT=1
          OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
          PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1)
      set(labels mpi)
    elseif(NOT TARGET ferry-${kind})
      continue()
    endif()
    ferry_add_test(${name}.${kind} LABELS ${labels} ENVIRONMENT ${environment} ${loopback_only}
                   COMMAND ${arg_BEFORE} ${launch} -n ${arg_RANKS} ${arg_COMMAND})
  endforeach()
endfunction()
