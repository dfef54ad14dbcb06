# A ping-pong over the ucx plugin beside one on bare UCP.
if(TARGET ferry-ucx)
  add_executable(ucx-pingpong pingpong.c)
  target_link_libraries(ucx-pingpong PRIVATE ferry ferry-ucx-libraries)
endif()
