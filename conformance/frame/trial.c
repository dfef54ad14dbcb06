/* One rank's run of one case: its checks, its memory and its random numbers. */
#include "frame/frame.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char abort_message[] = "a conformance check failed";

typedef struct allocation {
    struct allocation *next, **link;
    void (*cleanup)(trial *t, void *memory);
    alignas(max_align_t) unsigned char memory[];
} allocation;

void trial_fail(trial *t, const char *file, int line, const char *format, ...)
{
    char what[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);

    /* A rank that only sees another's abort has nothing to add. */
    if (!strstr(what, abort_message)) {
        const char *slash = strrchr(file, '/');
        fprintf(stderr, "%s: rank %d of %d, seed %" PRIu64 ", %s:%d: %s%s%s\n", t->which->name,
                t->rank, t->size, t->suite->seed, slash ? slash + 1 : file, line, what,
                *t->note ? "\n    in " : "", t->note);
    }
    /* This also takes back the buffers of running requests, some of which lie on the stack. */
    ferry_abort(t->host, abort_message);
    longjmp(t->escape, 1);
}

void trial_expect_equal(trial *t, const char *file, int line, const char *text, int64_t value,
                        int64_t wanted)
{
    if (value != wanted)
        trial_fail(t, file, line, "%s is %" PRId64 ", not %" PRId64, text, value, wanted);
}

void trial_expect_status(trial *t, const char *file, int line, const char *text,
                         ferry_status status, ferry_status wanted)
{
    const bool is_error = status != FERRY_OK && status != FERRY_AGAIN;
    if (status != wanted)
        trial_fail(t, file, line, "%s gave %s, not %s%s%s", text, ferry_status_name(status),
                   ferry_status_name(wanted), is_error ? ": " : "",
                   is_error ? ferry_last_error() : "");
    if (is_error && !*ferry_last_error())
        trial_fail(t, file, line, "%s failed without saying why", text);
}

void trial_expect_error_says(trial *t, const char *file, int line, const char *text)
{
    if (!strstr(ferry_last_error(), text))
        trial_fail(t, file, line, "the error lacks \"%s\": %s", text, ferry_last_error());
}

void trial_note(trial *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->note, sizeof t->note, format, arguments);
    va_end(arguments);
}

void *trial_allocate_with(trial *t, size_t bytes, void (*cleanup)(trial *t, void *memory))
{
    allocation *added = calloc(1, sizeof *added + bytes);
    if (!added)
        FAIL("the suite has no memory for %zu bytes", bytes);
    added->next = t->allocations;
    added->link = &t->allocations;
    added->cleanup = cleanup;
    if (added->next)
        added->next->link = &added->next;
    t->allocations = added;
    return added->memory;
}

void *trial_allocate(trial *t, size_t count, size_t size)
{
    return trial_allocate_with(t, count * size, NULL);
}

void trial_free(trial *t, void *memory)
{
    if (!memory)
        return;
    allocation *removed = (allocation *)((char *)memory - offsetof(allocation, memory));
    *removed->link = removed->next;
    if (removed->next)
        removed->next->link = removed->link;
    if (removed->cleanup)
        removed->cleanup(t, memory);
    free(removed);
}

static void free_all(trial *t)
{
    for (allocation *at = t->allocations, *next; at; at = next) {
        next = at->next;
        if (at->cleanup)
            at->cleanup(t, at->memory);
        free(at);
    }
    t->allocations = NULL;
}

bool trial_attempt(trial *t, void (*body)(trial *t, void *arg), void *arg)
{
    if (setjmp(t->escape)) {
        free_all(t);
        return false;
    }
    body(t, arg);
    free_all(t);
    return true;
}

typedef struct {
    trial own;
    pthread_t thread;
    void (*body)(trial *t, int thread, void *arg);
    void *arg;
    int index;
    bool passed;
} worker;

static void worker_body(trial *t, void *arg)
{
    const worker *w = arg;
    w->body(t, w->index, w->arg);
}

static void *worker_main(void *arg)
{
    worker *w = arg;
    w->passed = trial_attempt(&w->own, worker_body, w);
    return NULL;
}

void trial_in_threads(trial *t, int n, void (*body)(trial *t, int thread, void *arg), void *arg)
{
    worker *workers = trial_allocate(t, (size_t)n, sizeof *workers);
    int started = 0, passed = 0;
    for (; started < n; started++) {
        worker *w = &workers[started];
        *w = (worker){.own = *t, .body = body, .arg = arg, .index = started};
        w->own.allocations = NULL;
        if (pthread_create(&w->thread, NULL, worker_main, w) != 0) {
            ferry_abort(t->host, "the suite cannot start a thread");
            break;
        }
    }
    for (int i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        passed += workers[i].passed;
    }
    if (passed != n)
        FAIL("%s", abort_message);
    trial_free(t, workers);
}

/* The finaliser of SplitMix64. */
uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a * 0x9e3779b97f4a7c15U) + (b * 0xd1342543de82ef95U) + 1;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

uint64_t trial_random(trial *t)
{
    return mix(t->random++, 0);
}

size_t trial_below(trial *t, size_t limit)
{
    return (size_t)(trial_random(t) % limit);
}

bool trial_samples(trial *t)
{
    return trial_random(t) % t->suite->sample == 0;
}

void fill_pattern(void *memory, size_t bytes, uint64_t seed)
{
    uint8_t *at = memory;
    uint64_t word = mix(seed, 1);
    const uint64_t step = mix(seed, 2) | 1;
    for (; bytes >= sizeof word; bytes -= sizeof word, at += sizeof word, word += step)
        memcpy(at, &word, sizeof word);
    if (bytes)
        memcpy(at, &word, bytes);
}

void sleep_milliseconds(int milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0)
        continue;
}
