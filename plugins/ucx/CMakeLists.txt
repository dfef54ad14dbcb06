# The transport over UCX's UCP interface.

find_path(UCX_INCLUDE_DIR ucp/api/ucp.h)
find_library(UCX_UCP_LIBRARY ucp)
find_library(UCX_UCS_LIBRARY ucs)
find_library(UCX_UCT_LIBRARY uct)
find_library(UCX_UCM_LIBRARY ucm)
if(UCX_INCLUDE_DIR)
  file(STRINGS ${UCX_INCLUDE_DIR}/ucp/api/ucp.h recent REGEX UCP_OP_ATTR_FIELD_MEMH)
endif()
if(NOT (recent AND UCX_UCP_LIBRARY AND UCX_UCS_LIBRARY AND UCX_UCT_LIBRARY AND UCX_UCM_LIBRARY))
  ferry_missing(UCX "UCX 1.13 or later")
  return()
endif()

add_library(ferry-ucx-libraries INTERFACE)
target_include_directories(ferry-ucx-libraries SYSTEM INTERFACE ${UCX_INCLUDE_DIR})
target_link_libraries(ferry-ucx-libraries INTERFACE ${UCX_UCP_LIBRARY} ${UCX_UCS_LIBRARY})

ferry_add_plugin(ucx close.c config.c endpoints.c errors.c memory.c operation.c plugin.c progress.c
                     rma.c tag.c)
ferry_optimize_whole(ferry-ucx)
target_link_libraries(ferry-ucx PRIVATE ferry-ucx-libraries Threads::Threads)
# It names all four of UCX's libraries, so that they come from one place. The other two would be
# sought in the program's RPATH, where conda's Python has another release.
target_link_libraries(ferry-ucx PRIVATE -Wl,--push-state,--no-as-needed ${UCX_UCT_LIBRARY}
                                        ${UCX_UCM_LIBRARY} -Wl,--pop-state)
# The headers of current releases say `asm`.
set_source_files_properties(config.c errors.c PROPERTIES COMPILE_DEFINITIONS asm=__asm__)
