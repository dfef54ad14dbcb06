ferry_add_plugin(inmem autotune.c doorbell.c eager.c heap.c liveness.c copy.c outbox.c
                       plugin.c process.c queue.c rendezvous.c segment.c single_copy.c window.c
                       withdrawal.c
                       collectives/engine.c collectives/move_equal.c collectives/move_long.c
                       collectives/move_unequal.c collectives/pool.c collectives/reduce.c
                       collectives/reduce_direct.c collectives/reduce_large.c
                       collectives/reduce_staged.c collectives/rounds.c)
target_link_libraries(ferry-inmem PRIVATE Threads::Threads)
ferry_optimize_whole(ferry-inmem)
# A short loop that crosses a line of the instruction cache takes up to twice as long.
set_property(SOURCE copy.c PROPERTY COMPILE_OPTIONS -falign-loops=64)
if(FERRY_X86_64) # where a processor lacks the instruction, it does nothing
  target_compile_options(ferry-inmem PRIVATE -mprfchw)
endif()
