/* A window is refused if the parts of a host's ranks are together more than its memory. It runs
 * over a transport that touches no page, so that a window wrongly granted does no harm. */
#include "expect.h"

#include <string.h>
#include <sys/sysinfo.h>

static int ask(ferry_comm *world, void *bytes)
{
    ferry_window *window;
    EXPECT(ferry_window_create(world, *(size_t *)bytes, &window) == FERRY_ERR_RESOURCE);
    EXPECT(strstr(ferry_last_error(), "more memory than this host has"));
    return 0;
}

int main(void)
{
    struct sysinfo host;
    EXPECT(sysinfo(&host) == 0);
    size_t bytes = (host.totalram + host.totalswap) / 5 * 2 * host.mem_unit;
    const ferry_options options = {.size = sizeof options, .settings = "backend = socket"};
    EXPECT(ferry_run_threads(3, &options, ask, &bytes) == FERRY_ERR_RESOURCE);
    return EXIT_SUCCESS;
}
