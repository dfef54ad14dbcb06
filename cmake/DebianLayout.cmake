# Run by CPack before it packs. Ferry in /usr reads /etc/ferry/ferry.conf, which is the site's own:
# a .deb brings none, and has the one to copy in /usr/share/ferry.
if(CPACK_GENERATOR STREQUAL "DEB")
  file(REMOVE_RECURSE "${CPACK_TEMPORARY_DIRECTORY}/core/usr/etc")
endif()
