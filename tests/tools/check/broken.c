/* The socket plugin with one fault, chosen by a setting, to show that the suite finds it. */
#include <ferry/plugin.h>

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

/* The socket plugin's descriptor, which the build has renamed. */
extern const ferry_plugin_descriptor sound_plugin;

enum {
    REORDER,
    DROP_BYTE,
    IGNORE_TAG,
    IGNORE_CONTEXT,
    OVERRUN,
    EAGER_SSEND,
    WRONG_SUM,
    OPEN_BARRIER,
    WRITE_INPUT,
    CRASH,
    HANG,
    CRASH_AT_LOAD,
    HANG_AT_LOAD,
    PRINT,
    LEAK,
    TAKE_SIGNAL,
    SPIN,
    COMPLETE_TWICE,
    NO_DETECTOR,
    OVERSLEEP
};

static const ferry_setting settings[] = {
    {.name = "interface", .default_value = "", .help = "As socket.interface"},
    {.name = "fault",
     .default_value = "reorder",
     .help = "What it does wrong",
     .choices = "reorder|drop_byte|ignore_tag|ignore_context|overrun|eager_ssend|wrong_sum|"
                "open_barrier|write_input|crash|hang|crash_at_load|hang_at_load|print|leak|take_"
                "signal|spin|complete_twice|no_detector|oversleep",
     .type = FERRY_SETTING_CHOICE},
    {.name = "eager_limit",
     .default_value = "4321",
     .help = "The one length at which a byte is dropped, which the suite learns from here alone",
     .type = FERRY_SETTING_BYTES}};

static bool has(const ferry_instance *instance, int64_t fault)
{
    return instance->settings[1].number == fault;
}

/* With the signals blocked, the suite's own time limit cannot end it. */
static void hang(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pause();
}

/* Only the program's own messages suffer, so that the world can still start and end. */
static bool suffers(const ferry_transfer *transfer, int64_t fault)
{
    return has(transfer->task.view->instance, fault) &&
           transfer->envelope.context % FERRY_TRAFFIC_KINDS == 0;
}

/* A send that waits for the next one, or for progress. Each rank is a thread. */
static _Thread_local ferry_transfer *held;

static void release_held(void)
{
    if (held)
        sound_plugin.isend(held);
    held = NULL;
}

static ferry_status broken_isend(ferry_transfer *send)
{
    if (suffers(send, CRASH) && send->bytes == 0 && send->task.view->rank == 1)
        raise(SIGSEGV);
    if (suffers(send, HANG) && send->bytes == 0)
        return FERRY_AGAIN;
    if (suffers(send, REORDER) && !held) {
        held = send;
        return FERRY_AGAIN;
    }
    if (suffers(send, IGNORE_CONTEXT))
        send->envelope.context = 0;
    if (suffers(send, EAGER_SSEND))
        send->synchronous = false;
    if (suffers(send, WRITE_INPUT) && send->bytes == 77)
        *(char *)send->buffer ^= 1;
    if (suffers(send, DROP_BYTE) &&
        (int64_t)send->bytes == send->task.view->instance->settings[2].number)
        send->bytes--;
    const ferry_status status = sound_plugin.isend(send);
    release_held();
    return status;
}

static ferry_status broken_irecv(ferry_transfer *receive)
{
    if (suffers(receive, IGNORE_TAG))
        receive->envelope.tag = FERRY_ANY_TAG;
    if (suffers(receive, IGNORE_CONTEXT))
        receive->envelope.context = 0;
    ferry_transfer probe = *receive;
    if (suffers(receive, OVERRUN) && sound_plugin.probe(&probe) && probe.length > receive->bytes)
        ((char *)receive->buffer)[receive->bytes] ^= 1;
    const bool twice = suffers(receive, COMPLETE_TWICE) && sound_plugin.probe(&probe);
    const ferry_status status = sound_plugin.irecv(receive);
    if (twice)
        receive->task.view->instance->core->complete(&receive->task, FERRY_OK);
    return status;
}

static bool broken_progress(ferry_instance *instance)
{
    release_held();
    return sound_plugin.progress(instance) || has(instance, SPIN);
}

static ferry_status broken_allreduce(ferry_call *call)
{
    if (!has(call->task.view->instance, WRONG_SUM) || call->op != FERRY_SUM ||
        call->type != FERRY_UINT16)
        return FERRY_DECLINED;
    memmove(call->out, call->in, call->count * call->element_bytes);
    return FERRY_OK;
}

static ferry_status broken_barrier(ferry_call *call)
{
    const bool opens = has(call->task.view->instance, OPEN_BARRIER) && call->form == FERRY_BLOCKING;
    return opens ? FERRY_OK : FERRY_DECLINED;
}

static ferry_status broken_available(const ferry_instance *instance)
{
    if (has(instance, CRASH_AT_LOAD))
        raise(SIGSEGV);
    if (has(instance, HANG_AT_LOAD))
        hang();
    return FERRY_OK;
}

static ferry_status open_no_detector(ferry_view *view, ferry_detector_terms *terms,
                                     ferry_detector **opened)
{
    (void)view;
    (void)terms;
    *opened = NULL;
    return FERRY_OK;
}

static const ferry_failure *know_no_outcome(ferry_detector *detector, bool awaited)
{
    (void)detector;
    (void)awaited;
    return NULL;
}

/* The socket plugin then knows of a death only from its own connections. */
static void hide_the_detector(ferry_instance *instance)
{
    static ferry_services services;
    services = *instance->core;
    services.detector_open = open_no_detector;
    services.detector_outcome = know_no_outcome;
    instance->core = &services;
}

/* Oversleeping, it watches the sockets that it reads, and forgets those that it writes. They come
 * first in the socket plugin's state, after a pointer. */
static bool broken_wait(ferry_instance *instance, ferry_wakeup *wakeup)
{
    static int readable = -1;
    if (!has(instance, OVERSLEEP)) {
        wakeup->nanoseconds = 1000000;
        return true;
    }
    const struct pollfd *const from = (const void *)((void **)instance->state + 1);
    if (readable < 0)
        readable = epoll_create1(EPOLL_CLOEXEC);
    for (int peer = 0; peer < instance->peer_count; peer++)
        epoll_ctl(readable, EPOLL_CTL_ADD, from[peer].fd, &(struct epoll_event){.events = EPOLLIN});
    wakeup->descriptor = readable;
    return true;
}

static ferry_status broken_open(ferry_view *view)
{
    if (has(view->instance, PRINT))
        puts("hello from the plugin");
    if (has(view->instance, LEAK) && dup(STDERR_FILENO) < 0)
        return FERRY_ERR_RESOURCE;
    if (has(view->instance, TAKE_SIGNAL))
        signal(SIGUSR2, SIG_IGN);
    if (has(view->instance, NO_DETECTOR))
        hide_the_detector(view->instance);
    return sound_plugin.open(view);
}

static ferry_status sound_close(ferry_instance *instance, bool failed)
{
    held = NULL;
    return sound_plugin.close(instance, failed);
}

static bool sound_probe(ferry_transfer *probe)
{
    return sound_plugin.probe(probe);
}

static bool sound_cancel(ferry_transfer *receive)
{
    return sound_plugin.cancel(receive);
}

const ferry_plugin_descriptor ferry_plugin = {.abi = FERRY_PLUGIN_ABI,
                                              .size = sizeof(ferry_plugin_descriptor),
                                              .name = "broken",
                                              .kind = FERRY_PLUGIN_TRANSPORT,
                                              .setting_count = sizeof settings / sizeof *settings,
                                              .settings = settings,
                                              .available = broken_available,
                                              .open = broken_open,
                                              .close = sound_close,
                                              .isend = broken_isend,
                                              .irecv = broken_irecv,
                                              .probe = sound_probe,
                                              .cancel = sound_cancel,
                                              .progress = broken_progress,
                                              .wait = broken_wait,
                                              .barrier = broken_barrier,
                                              .iallreduce = broken_allreduce};
