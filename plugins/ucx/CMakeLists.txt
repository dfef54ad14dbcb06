# The transport over UCX's UCP interface.

find_path(UCX_INCLUDE_DIR ucp/api/ucp.h)
find_library(UCX_UCP_LIBRARY ucp)
find_library(UCX_UCS_LIBRARY ucs)
if(UCX_INCLUDE_DIR)
  file(STRINGS ${UCX_INCLUDE_DIR}/ucp/api/ucp.h recent REGEX UCP_OP_ATTR_FIELD_MEMH)
endif()
if(NOT (recent AND UCX_UCP_LIBRARY AND UCX_UCS_LIBRARY))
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
# The headers of current releases say `asm`.
set_source_files_properties(config.c errors.c PROPERTIES COMPILE_DEFINITIONS asm=__asm__)
