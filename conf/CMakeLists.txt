# Ferry reads etc/ferry/ferry.conf. An install keeps one that is already there.
install(FILES ferry.conf laptop.conf cluster.conf gpu.conf DESTINATION share/ferry)
install(CODE "
  if(NOT EXISTS \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/etc/ferry/ferry.conf\")
    file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/ferry.conf\"
         DESTINATION \"\${CMAKE_INSTALL_PREFIX}/etc/ferry\")
  endif()")
