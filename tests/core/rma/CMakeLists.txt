# What the conformance suite cannot see of windows: ranks that die or stop, and work that piles up.
ferry_add_test_program(rma-endings endings.c)
ferry_add_test_program(rma-pressure pressure.c)
foreach(backend inmem socket ucx)
  if(TARGET ferry-${backend})
    set(on ENVIRONMENT FERRY_BACKEND=${backend} FERRY_SOCKET_INTERFACE=lo UCX_TLS=tcp,self
           UCX_NET_DEVICES=lo)
    ferry_add_test(rma.endings.${backend} LABELS asan ${on} COMMAND rma-endings)
    ferry_add_test(rma.pressure.${backend} LABELS asan ${on} COMMAND rma-pressure)
  endif()
endforeach()
