/* Descriptors are taken and given back. Memory is only counted, since two threads that took it at
 * once would each see too little, and mlockall() would have it filled. */
#include "shortage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

atomic_uint shortage_count;
_Atomic shortage shortage_latest;

void shortage_note(shortage kind)
{
    shortage_latest = kind;
    shortage_count++;
}

static bool lacks_descriptors(int wanted)
{
    int held[DESCRIPTORS_TO_START];
    int count = 0;
    while (count < wanted && (held[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(held[i]);
    return count < wanted;
}

static bool exceeds_limits(rlim_t mapped_bytes, rlim_t data_bytes)
{
    struct rlimit space;
    struct rlimit data;
    return getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
           (mapped_bytes > space.rlim_cur || data_bytes > data.rlim_cur);
}

bool shortage_is_memory_limited(void)
{
    return exceeds_limits(RLIM_INFINITY, RLIM_INFINITY);
}

static bool lacks_memory(void)
{
    const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    char text[160] = "";
    const bool is_known = read(file, text, sizeof text - 1) > 0;
    close(file);

    enum { MAPPED = 0, DATA = 5, COLUMNS };
    const rlim_t page = (rlim_t)sysconf(_SC_PAGESIZE);
    rlim_t needed[COLUMNS];
    char *rest = text;
    for (int column = 0; column < COLUMNS; column++)
        needed[column] = strtoull(rest, &rest, 10) * page + ((rlim_t)SPARE_MEBIBYTES << 20);
    return is_known && exceeds_limits(needed[MAPPED], needed[DATA]);
}

shortage shortage_find(int descriptors)
{
    if (lacks_descriptors(descriptors))
        return OF_DESCRIPTORS;
    return shortage_is_memory_limited() && lacks_memory() ? OF_MEMORY : NO_SHORTAGE;
}
