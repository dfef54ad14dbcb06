# The mpi plugin, as jobs under the launcher of each MPI that it was built for.

get_property(kinds GLOBAL PROPERTY FERRY_MPI_KINDS)
if(NOT kinds)
  return()
endif()

# Jobs stay on loopback, and may run as root and with more ranks than cores. Naming Open MPI's
# components also spares each job a search for hardware.
set(job_environment
  FERRY_BACKEND=mpi UCX_NET_DEVICES=lo UCX_TLS=sm,self FI_TCP_IFACE=lo
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
  OMPI_MCA_mpi_yield_when_idle=1)
if(FERRY_SANITIZE)
  # MPI's libraries have no frame pointers, and lsan.supp needs their whole stacks.
  list(APPEND job_environment ASAN_OPTIONS=fast_unwind_on_malloc=0)
endif()

set(sanitized
  two_worlds after_another_backend adopt_world beside_ferrys_mpi messages every_way_to_receive
  window window_between_hosts blocking_progress abort_in_transfer abort_with_window finalized_peer
  abort_in_setup abort_in_setup_by_a_thread abort_in_setup_on_one_host attached_window
  late_put_after_a_failure)

# Sets `launch` to the command that starts `ranks` ranks with the mpirun of `kind`.
function(mpi_launch kind ranks)
  get_property(launch GLOBAL PROPERTY FERRY_MPI_LAUNCHER_${kind})
  if(kind STREQUAL "openmpi")
    list(APPEND launch --oversubscribe --bind-to none)
  endif()
  set(launch ${launch} -n ${ranks} PARENT_SCOPE)
endfunction()

function(mpi_program name source)
  ferry_add_test_program(mpi-${name} ${source})
  target_link_libraries(mpi-${name} PRIVATE ${CMAKE_DL_LIBS} ${ARGN})
  add_dependencies(mpi-${name} ferry-mpi)
endfunction()

# mpi_job(NAME ENVIRONMENT ... COMMAND ...)
function(mpi_job name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ENVIRONMENT;COMMAND")
  string(REGEX REPLACE ".*\\." "" scenario ${name})
  set(labels mpi)
  if(scenario IN_LIST sanitized)
    list(APPEND labels asan)
  endif()
  ferry_add_test(mpi.${name} LABELS ${labels}
                 ENVIRONMENT ${job_environment} ${arg_ENVIRONMENT} COMMAND ${arg_COMMAND})
endfunction()

# Runs each of the scenarios after `program` with the current `kind` and `launch`.
function(mpi_scenarios program)
  foreach(scenario IN LISTS ARGN)
    mpi_job(${kind}.${scenario} COMMAND ${launch} $<TARGET_FILE:mpi-${program}> ${scenario})
  endforeach()
endfunction()

# The same for one in which rank 0 ends the job.
function(mpi_ending program scenario)
  mpi_job(${kind}.${scenario} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ends-job.sh
                                      ${launch} $<TARGET_FILE:mpi-${program}> ${scenario})
endfunction()

# The conformance suite with the current `kind`, and the driver's arguments.
function(mpi_conformance ranks)
  mpi_launch(${kind} ${ranks})
  ferry_add_conformance(mpi.${kind}.${ranks} LAUNCHER ${launch} ARGUMENTS ${ARGN}
                        LABELS mpi ENVIRONMENT ${job_environment})
endfunction()

# mpi_refusal(NAME STATUS WORDS LAUNCH...): ferry_init must fail so on every rank.
function(mpi_refusal name status words)
  mpi_job(${name} ENVIRONMENT EXPECTED_STATUS=FERRY_ERR_${status} "EXPECTED_WORDS=${words}"
          COMMAND ${ARGN} $<TARGET_FILE:mpi-lifetime> refused)
endfunction()

# Empty files that hide the real libraries from a rank whose LD_LIBRARY_PATH leads here.
set(broken_libraries ${CMAKE_CURRENT_BINARY_DIR}/broken-libraries)
foreach(name libmpi.so.40 libmpich.so.12 libmpi.so.12 libmpi_abi.so.1)
  file(WRITE ${broken_libraries}/${name} "")
endforeach()

# The arguments after the name go to `env` on both ranks.
function(mpi_lacking_library name)
  mpi_launch(${kind} 1)
  mpi_refusal(${name} PLUGIN "file too short"
              ${launch} env ${ARGN} $<TARGET_FILE:mpi-lifetime> refused :
              -n 1 env ${ARGN} LD_LIBRARY_PATH=${broken_libraries})
endfunction()

# It has the soname of Debian's MPICH, as Ferry's own MPI library has.
add_library(mpi-stand-in SHARED stand_in.c)
set_target_properties(mpi-stand-in PROPERTIES OUTPUT_NAME mpich SOVERSION 12
                      C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand-in)

mpi_program(beside beside.c mpi-stand-in)
mpi_program(lifetime lifetime.c)
mpi_program(failure failure.c)
mpi_program(promises promises.c)

foreach(kind IN LISTS kinds)
  mpi_program(adoption-${kind} adoption.c mpi-library-${kind})
  mpi_program(messages-${kind} messages.c mpi-library-${kind})
  mpi_program(setup-${kind} setup.c mpi-library-${kind})
  mpi_program(attach-${kind} attach.c mpi-library-${kind})

  # The launcher alone does not tell an MPICH from its standard-ABI twin.
  set(common_environment ${job_environment})
  if(kind STREQUAL "abi")
    list(APPEND job_environment FERRY_MPI_LIBRARY=abi)
  endif()

  mpi_launch(${kind} 2)
  mpi_scenarios(lifetime restart two_worlds guest finalize_at_exit)
  mpi_scenarios(promises messages huge window window_between_hosts window_under_a_timeout
                window_past_the_file_limit
                blocking_choices blocking_arithmetic blocking_progress)
  mpi_scenarios(failure abort_in_transfer abort_with_window send_to_departed finalized_peer
                stopped_peer)
  if(NOT FERRY_SANITIZE)
    mpi_scenarios(failure starve_between_slices)
  endif()
  mpi_scenarios(messages-${kind} eager_sends_need_no_receive synchronous_data_stays_at_the_sender
                nothing_piles_up_behind_a_blocking_sender
                a_backlog_is_neither_sliced_nor_polled_whole)
  mpi_scenarios(beside beside_ferrys_mpi)
  mpi_ending(failure exit_after_failure)
  mpi_scenarios(adoption-${kind} adopt_world adopt_for_start_up misuse)
  # One takes 2 GiB, and in the other MPI spins wherever a rank is kept from its core.
  set_tests_properties(mpi.${kind}.huge mpi.${kind}.restart PROPERTIES RUN_SERIAL ON)
  mpi_scenarios(lifetime after_another_backend)
  mpi_ending(failure exit_without_finalize)
  mpi_ending(lifetime late_rank)
  mpi_lacking_library(${kind}.one-rank-lacks-the-library)
  mpi_refusal(${kind}.small-eager-limit CONFIG "give 1K to 16M"
              ${launch} env FERRY_MPI_EAGER_LIMIT=8)

  # As many ranks as the launcher started, but they are children, and share one rank of MPI's.
  mpi_refusal(${kind}.inherited-rank PLUGIN "not the ones that an MPI launcher started"
              ${launch} env -u FERRY_BACKEND ${PROJECT_BINARY_DIR}/bin/ferry run -n 2
              env FERRY_BACKEND=mpi)

  # MPI cannot serve the forked child that this case kills.
  set(suite --expect mpi --skip failure.a_killed_process)
  ferry_add_conformance(mpi.${kind} LAUNCHER ${launch} ARGUMENTS ${suite}
                        LABELS mpi ENVIRONMENT ${job_environment})
  # A rank inside a blocking collective of MPI's notices no failure.
  ferry_add_conformance(mpi.${kind}.blocking LAUNCHER ${launch} SETTINGS mpi.blocking=on
                        ARGUMENTS --expect mpi --skip failure.* --skip *.an_abort_*
                        LABELS mpi ENVIRONMENT ${job_environment})

  ferry_add_conformance(mpi.${kind}.windows_between_hosts LAUNCHER ${launch}
                        ARGUMENTS --hosts 0,1 --expect mpi windows.* one_sided.* plans.*
                        LABELS mpi ENVIRONMENT ${job_environment})

  mpi_conformance(1 --sample 4) # one rank needs no transport
  mpi_conformance(3 ${suite} --sample 4)
  # On many ranks, the cases that spend their time waiting are left out. MPICH spins while it makes
  # a window, which takes seconds where ranks share cores: under a timeout, Ferry makes them.
  list(APPEND suite --max-bytes 70000 --skip failure.timeout* --skip *finalized*
                    --skip links.* --skip threads.*)
  if(NOT kind STREQUAL "openmpi")
    list(APPEND suite --set timeout=60s)
  endif()
  foreach(ranks 4 5 6 7 8 9 16)
    math(EXPR one_in "3 * ${ranks}")
    mpi_conformance(${ranks} ${suite} --sample ${one_in} --seed ${ranks})
  endforeach()

  mpi_launch(${kind} 3)
  mpi_scenarios(adoption-${kind} adopt_part)
  mpi_scenarios(messages-${kind} every_way_to_receive)
  mpi_scenarios(setup-${kind} abort_in_setup abort_in_setup_with_progress_thread
                abort_in_setup_by_a_thread abort_in_setup_on_one_host
                abort_while_threads_make_windows)
  mpi_scenarios(attach-${kind} attached_window late_put_after_a_failure)

  # With inmem within each of two simulated hosts.
  mpi_launch(${kind} 4)
  ferry_add_conformance(mpi.${kind}.beside_inmem BACKEND inmem,mpi LAUNCHER ${launch}
                        ARGUMENTS --hosts 0,0,1,1 --expect mpi --skip failure.a_killed_process
                                  --sample 4 --max-bytes 300000
                        LABELS mpi ENVIRONMENT ${job_environment})
  if(kind STREQUAL "openmpi")
    mpi_scenarios(adoption-${kind} window_of_a_part)
  endif()
  set(job_environment ${common_environment})
endforeach()

# Each algorithm, forced. The kinds of MPI take turns.
list(LENGTH kinds kind_count)
foreach(ranks 2 3 4 5 6 7 8 9 16)
  math(EXPR turn "${ranks} % ${kind_count}")
  list(GET kinds ${turn} kind)
  mpi_launch(${kind} ${ranks})
  ferry_add_conformance(mpi.each_algorithm.${ranks} LAUNCHER ${launch} LABELS mpi
                        SETTINGS mpi.library=${kind} algorithm.segment=1K
                        ARGUMENTS --expect mpi --each-algorithm --sample 4 --max-bytes 4000
                                  collectives.every_form reductions.user_operations_keep_their_order
                        ENVIRONMENT ${job_environment})
endforeach()

mpi_job(alone COMMAND mpi-lifetime alone)
mpi_job(threads_refused COMMAND mpi-lifetime threads_refused)

if("openmpi" IN_LIST kinds)
  mpi_launch(openmpi 2)
  set(kind openmpi)
  if(TARGET ferry-pmix)
    ferry_add_conformance(pmix BACKEND inmem LAUNCHER ${launch} LABELS mpi asan
                          ARGUMENTS --expect inmem --sample 16 messages.*
                          ENVIRONMENT ${job_environment})
  endif()
  set(no_pmix FERRY_BOOT_PLUGINS=absent:PMIX_NAMESPACE)
  mpi_job(openmpi.without-pmix
          COMMAND ${launch} env ${no_pmix} $<TARGET_FILE:mpi-lifetime> two_worlds)
  mpi_lacking_library(openmpi.without-pmix-or-library ${no_pmix})
  mpi_job(openmpi.meeting-in-mpi COMMAND ${launch} env FERRY_BOOT_PLUGINS=mpi
                                         $<TARGET_FILE:mpi-lifetime> two_worlds)
  mpi_job(openmpi.blocking-without-windows ENVIRONMENT OMPI_MCA_osc=monitoring
          COMMAND ${launch} $<TARGET_FILE:mpi-promises> blocking_progress)
  mpi_job(openmpi.window-as-messages ENVIRONMENT OMPI_MCA_osc=monitoring
          COMMAND ${launch} $<TARGET_FILE:mpi-promises> window_between_hosts)
  # Without single copies, a long message moves only while both of its ranks call MPI.
  mpi_job(openmpi.abort-in-pipeline
          ENVIRONMENT OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
          COMMAND ${launch} $<TARGET_FILE:mpi-failure> abort_in_transfer)
endif()

# Over TCP, across hosts made of namespaces, where MPICH 4.0 left to itself hangs in MPI_Finalize.
if("mpich" IN_LIST kinds)
  set(hosts ${PROJECT_SOURCE_DIR}/tests/system/hosts)
  ferry_add_conformance(mpi.mpich.hosts BACKEND inmem,mpi LABELS mpi
                        LAUNCHER ${hosts}/three-hosts.sh ${hosts}/launch.sh hydra n1,n1,n2,n3
                        ARGUMENTS --expect mpi --sample 12 messages.* collectives.* reductions.*)
  set_tests_properties(conformance.mpi.mpich.hosts PROPERTIES SKIP_RETURN_CODE 77)
endif()

if("openmpi" IN_LIST kinds AND "mpich" IN_LIST kinds)
  set(launchers openmpi mpich)
  set(libraries mpich openmpi)
  foreach(kind library IN ZIP_LISTS launchers libraries)
    mpi_launch(${kind} 2)
    mpi_refusal(${kind}.foreign-library PLUGIN "does not match the launcher"
                ${launch} env FERRY_MPI_LIBRARY=${library})
    mpi_scenarios(adoption-${library} foreign_launcher)
  endforeach()
  mpi_job(mpich.worlds_of_one
          COMMAND ${launch} $<TARGET_FILE:mpi-adoption-openmpi> worlds_of_one)
endif()

list(GET kinds 0 kind)
get_property(wrapper GLOBAL PROPERTY FERRY_MPI_WRAPPER_${kind})
mpi_launch(${kind} 2)
mpi_job(build-alone
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-alone.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR}
                ${PROJECT_SOURCE_DIR}/plugins/mpi ${wrapper}
                ${launch} $<TARGET_FILE:mpi-lifetime> two_worlds)
