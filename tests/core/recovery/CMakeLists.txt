# Shrinking and growing on one host. tests/system/hosts cuts networks, and the soak kills at random.

ferry_add_test_program(recovery-quorum INTERNAL quorum.c)
ferry_add_test(recovery.quorum LABELS asan COMMAND recovery-quorum)

ferry_add_test_program(recovery-shrink shrink.c)
ferry_add_test_program(recovery-grow INTERNAL grow.c)
ferry_add_test(recovery.shrink.inmem LABELS asan tsan ENVIRONMENT FERRY_LOG=error
               COMMAND recovery-shrink)
ferry_add_test(recovery.grow LABELS asan COMMAND recovery-grow
               ENVIRONMENT FERRY_LOG=error FERRY_PLUGIN_PATH=$<TARGET_FILE_DIR:ferry-inmem>)

set(some several_die_and_rank_0_among_them a_stopped_rank_is_given_up)
if(TARGET ferry-socket)
  ferry_add_test(recovery.shrink.socket LABELS asan ENVIRONMENT FERRY_LOG=error FERRY_BACKEND=socket
                 COMMAND recovery-shrink ${some} a_thread_exits)
endif()
if(TARGET ferry-ucx)
  ferry_add_test(recovery.shrink.ucx LABELS asan
                 ENVIRONMENT FERRY_LOG=error FERRY_BACKEND=ucx UCX_TLS=tcp,self UCX_NET_DEVICES=lo
                 COMMAND recovery-shrink ${some})
endif()

# The program's send() stands in for the C library's, so that a rank can die between any two.
ferry_add_test_program(recovery-deaths deaths.c)
set_target_properties(recovery-deaths PROPERTIES ENABLE_EXPORTS ON)
ferry_add_test(recovery.deaths ENVIRONMENT FERRY_LOG=error COMMAND recovery-deaths)
