ferry_add_plugin(inmem board.c collective.c combine.c copy.c doorbell.c inbox.c inmem.c message.c
                       move.c outbox.c pace.c presence.c process.c reach.c segment.c
                       slices_direct.c slices_pieces.c slices_staged.c stream.c window.c)
target_link_libraries(ferry-inmem PRIVATE Threads::Threads)
ferry_optimize_whole(ferry-inmem)
if(FERRY_X86_64) # where a processor lacks the instruction, it does nothing
  target_compile_options(ferry-inmem PRIVATE -mprfchw)
endif()
