# Run by the install: copies the pages at the top and in docs/ from ${ferry_source} by way of ${ferry_pages}, with
# each link into the source tree led to the installed file.

file(GLOB pages RELATIVE "${ferry_source}" "${ferry_source}/*.md" "${ferry_source}/docs/*")
foreach(page IN LISTS pages)
  file(READ "${ferry_source}/${page}" text)
  string(REGEX REPLACE "]\\((\\.\\./)?include/" "](<up>../../../include/" text "${text}")
  string(REGEX REPLACE "]\\((\\.\\./)?examples/" "](<up>../../ferry/examples/" text "${text}")
  string(REGEX REPLACE "]\\((\\.\\./)?conf/" "](<up>../../ferry/" text "${text}")
  get_filename_component(folder "${page}" DIRECTORY)
  string(REPLACE docs ../ up "${folder}")
  string(REPLACE "](<up>" "](${up}" text "${text}")
  file(WRITE "${ferry_pages}/${page}" "${text}")
  file(INSTALL "${ferry_pages}/${page}" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/ferry/${folder}")
endforeach()
