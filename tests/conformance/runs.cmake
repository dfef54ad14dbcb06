# The runs over socket and inmem. Sweeps are whole on few ranks and sampled on many, and the cases
# that spend their time waiting are left out where they would add little.

set(quick --skip failure.timeout*)
set(quicker ${quick} --skip failure.*finalized_r*)
set(collective_cases collectives.* reductions.* outstanding.* programs.*)

foreach(backend socket inmem)
  set(on BACKEND ${backend} ARGUMENTS --expect ${backend})
  ferry_add_conformance(${backend}.threads.2 ${on} ${quick} --max-bytes 5000000 THREADS 2)
  ferry_add_conformance(${backend}.threads.3 ${on} THREADS 3 LABELS asan)
  ferry_add_conformance(${backend}.threads.4 ${on} ${quick} --sample 4 --max-bytes 70000 THREADS 4
                        LABELS tsan)
  ferry_add_conformance(${backend}.threads.5-9 ${on} ${quicker} --sample 8 THREADS 5 6 7 8 9)
  ferry_add_conformance(${backend}.threads.16 ${on} ${quick} --sample 8 THREADS 16)
  ferry_add_conformance(${backend}.processes.2 ${on} --seed 2 --max-bytes 2500000 PROCESSES 2)
  ferry_add_conformance(${backend}.processes.3 ${on} ${quick} --seed 2 PROCESSES 3)
  ferry_add_conformance(${backend}.processes.4 ${on} ${quick} --seed 2 --sample 2 PROCESSES 4
                        LABELS asan)
  foreach(ranks 5 6 7 8 9 16)
    ferry_add_conformance(${backend}.processes.${ranks} ${on} ${quicker} --seed 2 --sample 6
                          PROCESSES ${ranks})
  endforeach()
  set(forced ${on} --each-algorithm --set=algorithm.segment=1K --sample 3 --max-bytes 4000
             collectives.every_form reductions.user_operations_keep_their_order)
  ferry_add_conformance(${backend}.each_algorithm.threads ${forced} THREADS 1 2 3 4 5 6 7 8 9 16)
  foreach(ranks 1 2 3 4 5 6 7 8 9 16)
    ferry_add_conformance(${backend}.each_algorithm.${ranks} ${forced} PROCESSES ${ranks})
  endforeach()
  ferry_add_conformance(${backend}.progress_thread ${on} ${quick} --sample 6 --max-bytes 70000
                        THREADS 3 SETTINGS progress=thread LABELS tsan)
  ferry_add_conformance(${backend}.unchecked_mismatches ${on} unchecked.* THREADS 2 5 LABELS asan tsan)
  ferry_add_conformance(${backend}.large ${on} large.* PROCESSES 2)
endforeach()

ferry_add_conformance(one_rank.thread THREADS 1 LABELS asan)
ferry_add_conformance(one_rank.process)

ferry_add_conformance(inmem.threads.2.long BACKEND inmem THREADS 2 LABELS asan tsan
                      ARGUMENTS --seed 3 --sample 4 --max-bytes 1200000 messages.* collectives.*
                                outstanding.* programs.*)
ferry_add_conformance(inmem.threads.64 BACKEND inmem THREADS 64
                      ARGUMENTS --expect inmem ${quicker} --sample 24)
ferry_add_conformance(inmem.staged BACKEND inmem PROCESSES 3 SETTINGS inmem.single_copy=off
                      ARGUMENTS --expect inmem ${quicker} --sample 2 --max-bytes 1200000 LABELS asan)
set(low BACKEND inmem ARGUMENTS --expect inmem ${quicker} --sample 3 --max-bytes 70000
        SETTINGS inmem.eager_limit=64 inmem.staged_limit=64 inmem.thread_staged_limit=64
                 inmem.early_limit=4K inmem.cached_limit=200)
ferry_add_conformance(inmem.low_thresholds.threads ${low} THREADS 3 LABELS asan tsan)
ferry_add_conformance(inmem.low_thresholds.processes ${low} PROCESSES 4 LABELS asan)
ferry_add_conformance(inmem.low_thresholds.direct ${low} inmem.single_copy=on PROCESSES 3
                      LABELS asan)
ferry_add_conformance(inmem.high_thresholds BACKEND inmem PROCESSES 4
                      SETTINGS inmem.eager_limit=32K inmem.staged_limit=1M
                      ARGUMENTS --expect inmem --sample 3 --max-bytes 5000000 messages.* collectives.*)
ferry_add_conformance(inmem.looking_out BACKEND inmem THREADS 2
                      ARGUMENTS failure.looking_out_for_a_finalized_rank)

# The portable algorithms, on a transport that leaves them all the work.
ferry_add_conformance(algorithms.each BACKEND socket THREADS 2 3 4 7 SETTINGS algorithm.segment=1K
                      ARGUMENTS --each-algorithm --sample 6 --max-bytes 20000 ${collective_cases})
ferry_add_conformance(algorithms.each.6 BACKEND socket THREADS 6 SETTINGS algorithm.segment=1K
                      ARGUMENTS --each-algorithm --sample 8 --max-bytes 20000 collectives.*
                                reductions.* LABELS asan)
set(low algorithm.segment=100 algorithm.small_share=8)
foreach(collective bcast allreduce reduce reduce_scatter scan allgather gather scatter alltoall)
  list(APPEND low algorithm.${collective}_short=40)
endforeach()
ferry_add_conformance(algorithms.low_thresholds BACKEND socket THREADS 5 8 SETTINGS ${low}
                      ARGUMENTS --sample 2 --max-bytes 8000 ${collective_cases} LABELS asan)

# Simulated hosts: inmem within each, and socket between them.
set(on BACKEND inmem,socket ARGUMENTS --expect socket ${quick} --sample 4)
ferry_add_conformance(hosts.even ${on} --hosts 0,0,1,1,2,2,3,3 THREADS 8)
ferry_add_conformance(hosts.uneven ${on} --hosts 0,1,1,1,2,2 PROCESSES 6 LABELS asan)
ferry_add_conformance(hosts.interleaved ${on} --hosts 0,1 --max-bytes 70000 THREADS 5 LABELS tsan)
ferry_add_conformance(hosts.each_algorithm ${on} --hosts 0,0,1,2,1,1,2 --each-algorithm
                      --max-bytes 20000 collectives.* reductions.* THREADS 7)
ferry_add_conformance(hosts.one_level ${on} --hosts 0,0,1 collectives.* any_source.* windows.*
                      one_sided.* THREADS 4 SETTINGS levels=off)
ferry_add_conformance(hosts.unchecked_mismatches BACKEND inmem,socket THREADS 3 4 LABELS asan
                      ARGUMENTS --hosts 0,0,1,1 unchecked.* failure.timeout*)

# Declared NUMA nodes and caches: alone, nested, and within simulated hosts.
set(on SETTINGS flat_ranks=3 algorithm.flat_bytes=1K algorithm.segment=4K
       ARGUMENTS ${quicker} --max-bytes 70000)
ferry_add_conformance(nodes.subtrees BACKEND inmem ${on} --sample 6 --nodes 0,0,0,0,1,1,1,1
                      --caches 0,0,1,1 THREADS 8 LABELS asan)
ferry_add_conformance(nodes.interleaved BACKEND inmem ${on} --sample 8 --nodes 0,1 PROCESSES 5)
ferry_add_conformance(nodes.within_hosts BACKEND inmem,socket ${on} --sample 12 --hosts 0,1
                      --nodes 0,0,1,1 ${collective_cases} plans.* windows.* THREADS 8 LABELS tsan)
ferry_add_conformance(nodes.unchecked_mismatches BACKEND inmem ${on} --nodes 0,0,1,1 unchecked.*
                      failure.timeout* THREADS 4 SETTINGS algorithm.flat_bytes=0)

# The offload example: ahead of a transport, and between hosts.
ferry_add_conformance(offload.alone BACKEND offload,inmem THREADS 3 LABELS asan tsan
                      ARGUMENTS ${quick} --sample 3 --max-bytes 20000)
ferry_add_conformance(offload.between_hosts BACKEND inmem,offload,socket THREADS 5 LABELS asan
                      ARGUMENTS --hosts 0,1,1,2,0 ${quick} --sample 4 --max-bytes 20000)
