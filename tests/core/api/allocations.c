/* Counts allocations, and hands them on to glibc. */
#include "allocations.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define REPLACEMENT __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

_Thread_local struct allocations allocations;
static uintptr_t core_start, core_bytes;

static int note_core(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "libferry.so") && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD && object->dlpi_phdr[i].p_flags & PF_X) {
            core_start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            core_bytes = object->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

void allocations_find_core(void)
{
    dl_iterate_phdr(note_core, NULL);
}

static bool is_granted(const void *caller)
{
    allocations.by_anyone++;
    return (uintptr_t)caller - core_start >= core_bytes ||
           ++allocations.by_core != allocations.failing;
}

REPLACEMENT void *malloc(size_t size)
{
    return is_granted(__builtin_return_address(0)) ? __libc_malloc(size) : NULL;
}

REPLACEMENT void *calloc(size_t nmemb, size_t size)
{
    return is_granted(__builtin_return_address(0)) ? __libc_calloc(nmemb, size) : NULL;
}

REPLACEMENT void *realloc(void *ptr, size_t size)
{
    return is_granted(__builtin_return_address(0)) ? __libc_realloc(ptr, size) : NULL;
}

REPLACEMENT void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    return is_granted(__builtin_return_address(0)) && !__builtin_mul_overflow(nmemb, size, &size)
               ? __libc_realloc(ptr, size)
               : NULL;
}

REPLACEMENT void *aligned_alloc(size_t alignment, size_t size)
{
    return is_granted(__builtin_return_address(0)) ? __libc_memalign(alignment, size) : NULL;
}
