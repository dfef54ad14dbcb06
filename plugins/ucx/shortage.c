/* To learn whether something can be had, this takes it and gives it back. */
#include "shortage.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

atomic_uint shortage_count;
_Atomic shortage shortage_latest;

void shortage_note(shortage kind)
{
    shortage_latest = kind;
    shortage_count++;
}

void shortage_check(int descriptors)
{
    int held[DESCRIPTORS_TO_START];
    int count = 0;
    while (count < descriptors && (held[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    if (count < descriptors)
        shortage_note(OF_DESCRIPTORS);
    while (count > 0)
        close(held[--count]);

    if (!shortage_is_memory_limited()) /* mlockall() would have it filled */
        return;
    const size_t bytes = (size_t)SPARE_MEBIBYTES << 20;
    void *spare = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (spare == MAP_FAILED)
        shortage_note(OF_MEMORY);
    else
        munmap(spare, bytes);
}

bool shortage_is_memory_limited(void)
{
    struct rlimit space;
    struct rlimit data;
    return getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
           (space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}
