# libferry. Each folder is a layer, and includes only those before it in this list.
set(layers base settings reduce loader boot runtime fault trace collectives comm rma survey recovery api)

# The same objects make the library and, with their hidden symbols in reach, the unit tests.
add_library(ferry-core STATIC)
ferry_strict(ferry-core)
target_include_directories(ferry-core PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(ferry-core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
foreach(layer IN LISTS layers)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/sources.cmake)
    include(${layer}/sources.cmake)
  else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.c)
    target_sources(ferry-core PRIVATE ${sources})
  endif()
endforeach()

add_library(ferry SHARED $<TARGET_OBJECTS:ferry-core>)
add_library(Ferry::ferry ALIAS ferry)
target_include_directories(ferry PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:include>)
target_link_libraries(ferry PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
ferry_optimize_whole(ferry ferry-core)
set(versions ${CMAKE_CURRENT_SOURCE_DIR}/ferry.map)
target_link_options(ferry PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
                                  LINKER:--version-script=${versions})
set_target_properties(ferry PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                       LINK_DEPENDS ${versions} INSTALL_RPATH "")

install(TARGETS ferry EXPORT Ferry LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ferry DESTINATION include)
