/* A window is refused if the parts of a host's ranks are together more than its memory. It runs
 * over a transport that touches no page, so that a window wrongly granted does no harm. */
#include "harness.h"

#include <sys/sysinfo.h>

static int ask(ferry_comm *world, void *bytes)
{
    ferry_window *window;
    CHECK(ferry_window_create(world, *(size_t *)bytes, &window) == FERRY_ERR_RESOURCE);
    CHECK_CONTAINS(ferry_last_error(), "more memory than this host has");
    return 0;
}

int main(void)
{
    struct sysinfo host;
    CHECK(sysinfo(&host) == 0);
    size_t bytes = (host.totalram + host.totalswap) / 5 * 2 * host.mem_unit;
    const ferry_options options = {.size = sizeof options, .settings = "backend = socket"};
    CHECK(ferry_run_threads(3, &options, ask, &bytes) == FERRY_ERR_RESOURCE);
    return 0;
}
