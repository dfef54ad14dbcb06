/* Turns the sweeps of tests/core/limits on the ucx plugin's own requests for memory and
 * descriptors. UCX ends the process at some refusals, and the core's requests are swept with other
 * plugins. */
#include "fault_injection.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>

enum { FRAMES = 32 };

/* The first backtrace loads a library, which allocates. */
__attribute__((constructor)) static void load_unwinder(void)
{
    void *frame = NULL;
    backtrace(&frame, 1);
}

/* The nearest caller decides, libc apart. */
bool injection_spares_caller(void)
{
    void *frames[FRAMES];
    const int count = backtrace(frames, FRAMES);
    for (int i = 0; i < count; i++) {
        Dl_info caller;
        if (!dladdr(frames[i], &caller))
            continue;
        if (strstr(caller.dli_fname, "/libferry") || strstr(caller.dli_fname, "/libuc"))
            return !strstr(caller.dli_fname, "/libferry-ucx");
    }
    return true;
}
