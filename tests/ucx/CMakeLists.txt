# The ucx plugin on one host, through UCX's shared memory and through its TCP on loopback.

if(NOT TARGET ferry-ucx)
  return()
endif()

add_executable(ucx-pingpong pingpong.c)
target_link_libraries(ucx-pingpong PRIVATE ferry ferry-ucx-libraries)

set(shared_memory UCX_TLS=sm,self)
set(tcp UCX_TLS=tcp,self UCX_NET_DEVICES=lo)

if(TARGET cmocka)
  foreach(subject transport failures)
    add_executable(ucx-${subject} ${subject}.c job.c)
    target_link_libraries(ucx-${subject} PRIVATE ferry cmocka)
    add_dependencies(ucx-${subject} ferry-ucx)
    foreach(path shared_memory tcp)
      ferry_add_test(ucx.${subject}.${path} ENVIRONMENT ${${path}} COMMAND ucx-${subject})
    endforeach()
  endforeach()
endif()

# UCX copies between ranks in two ways, and a timeout rules out the faster.
ferry_add_conformance(ucx.shared_memory BACKEND ucx PROCESSES 3 ENVIRONMENT ${shared_memory}
                      ARGUMENTS --expect ucx --sample 4)
ferry_add_conformance(ucx.shared_memory.timeout BACKEND ucx THREADS 2 SETTINGS timeout=100s
                      ENVIRONMENT ${shared_memory} ARGUMENTS --expect ucx messages.* windows.*)
# The case that is left out starts a world in a child of a rank, which UCX's TCP cannot do.
# ucx.failures.tcp kills ranks instead.
ferry_add_conformance(ucx.tcp BACKEND ucx PROCESSES 4 ENVIRONMENT ${tcp}
                      ARGUMENTS --expect ucx --sample 8 --skip failure.a_killed_process)
