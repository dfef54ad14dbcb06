file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(ferry-core PRIVATE ${sources})

# At -O2, GCC otherwise leaves alone a loop whose length it does not know.
set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/overlap.c
             PROPERTY COMPILE_OPTIONS -ftree-vectorize)
# One load of two fields that were just stored one by one waits for both to reach the cache.
set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/collective.c ${CMAKE_CURRENT_LIST_DIR}/collective32.c
             PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
