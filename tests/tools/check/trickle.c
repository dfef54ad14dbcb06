/* The socket plugin on streams that move a few bytes at a time, and often none: it is sound, and
 * cuts every header at every place. With TRICKLE_STUTTERS set, it sends a rank's first byte twice.
 */
#include <ferry/plugin.h>

#include <stdlib.h>

/* The example's descriptor, which the build has renamed. */
extern const ferry_plugin_descriptor sound_plugin;

/* Not const, unlike the one that plugin.h declares: it is filled in when the file is loaded. */
FERRY_API ferry_plugin_descriptor trickle_plugin __asm__("ferry_plugin");

/* Each rank is a process. */
static const ferry_services *real;
static ferry_services narrowed;
static ferry_stream_write write_all;
static ferry_stream_read read_all;
static bool stutters;

static size_t few_of(size_t bytes)
{
    static size_t calls;
    const size_t most = bytes > 1000 ? bytes - 500 : calls++ % 37;
    return bytes < most ? bytes : most;
}

static size_t write_few(ferry_instance *instance, int peer, const struct iovec *parts, int count)
{
    const struct iovec few = {parts->iov_base, few_of(parts->iov_len)};
    (void)count;
    if (stutters)
        stutters = !write_all(instance, peer, &(struct iovec){parts->iov_base, 1}, 1);
    return few.iov_len ? write_all(instance, peer, &few, 1) : 0;
}

static size_t read_few(ferry_instance *instance, int peer, void *buffer, size_t bytes)
{
    const size_t few = few_of(bytes);
    return few ? read_all(instance, peer, buffer, few) : 0;
}

static ferry_status open_narrow(ferry_instance *instance, ferry_stream_write write,
                                ferry_stream_read read)
{
    write_all = write;
    read_all = read;
    stutters = getenv("TRICKLE_STUTTERS") != NULL;
    return real->streams_open(instance, write_few, read_few);
}

static ferry_status trickle_open(ferry_view *view)
{
    real = view->instance->core;
    narrowed = *real;
    narrowed.streams_open = open_narrow;
    view->instance->core = &narrowed;
    return sound_plugin.open(view);
}

__attribute__((constructor)) static void describe(void)
{
    trickle_plugin = sound_plugin;
    trickle_plugin.name = "trickle";
    trickle_plugin.open = trickle_open;
}
