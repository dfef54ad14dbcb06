# The ferry command, and start-up under every launcher.
add_executable(launch-rank rank.c)
target_link_libraries(launch-rank PRIVATE ferry)
