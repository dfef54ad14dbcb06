/* What a conformance case is written with. A case is a function that every rank runs:
 *
 *     CASE(reaches_all_ranks, .promise = 1, .min_ranks = 2)
 *     {
 *         EXPECT_OK(ferry_barrier(t->comm));
 *     }
 *
 * In cases/barrier.c that is the case barrier.reaches_all_ranks. It leaves no request, message or
 * communicator behind, because the next case may get the same world. */
#ifndef CONFORMANCE_SUITE_H
#define CONFORMANCE_SUITE_H

#include <ferry/ferry.h>

#include <setjmp.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define SUITE_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* ---- Cases ---------------------------------------------------------------------------------- */

/* One rank's run of one case. */
typedef struct trial {
    ferry_comm
        *comm; /* under test; what it is given lies in buffers, unless the case is host_only */
    ferry_comm *host; /* the world: the same ranks, with ordinary memory */
    int rank, size;
    size_t max_bytes;     /* the longest data that a sweep should try */
    const char *settings; /* what the world was made with */

    /* A case with `checks_finalize` may set what this rank's ferry_finalize() must return. */
    ferry_status final_status;

    /* The frame's own. */
    const struct suite *suite;
    const struct suite_case *which;
    void *memory_context;
    struct allocation *allocations;
    uint64_t random;
    char note[256];
    jmp_buf escape;
} trial;

typedef struct suite_case {
    void (*run)(trial *t);
    int promise;                     /* as numbered in docs/api.md, or 0 for the rest of ferry.h */
    int min_ranks;                   /* with fewer it is skipped */
    bool host_only;                  /* skipped on a device communicator */
    bool processes_only;             /* skipped where ranks are threads */
    bool needs_plugin;               /* skipped unless --serves names one */
    bool on_request;                 /* runs only when a pattern names it */
    bool ends_world;                 /* gets a world of its own, which it may fail or leave early */
    bool checks_finalize;            /* with `ends_world`: see `final_status` */
    const char *settings;            /* gets a world of its own, with these lines */
    ferry_thread_level thread_level; /* likewise */

    /* Set by CASE(). */
    const char *file, *function;
    int line;
    char name[96];
    struct suite_case *next;
} suite_case;

void suite_register(suite_case *added);

#define CASE(id, ...)                                                                     \
    static void id(trial *t);                                                             \
    __attribute__((constructor)) static void register_##id(void)                          \
    {                                                                                     \
        static suite_case added = {                                                       \
            .run = id, .file = __FILE__, .function = #id, .line = __LINE__, __VA_ARGS__}; \
        suite_register(&added);                                                           \
    }                                                                                     \
    static void id(trial *t)

/* ---- Checks. One that fails aborts the world, so no rank hangs, and ends the case. ---------- */

#define FAIL(...) trial_fail(t, __FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define EXPECT_EQUAL(value, wanted) \
    trial_expect_equal(t, __FILE__, __LINE__, #value, (int64_t)(value), (int64_t)(wanted))
#define EXPECT_STATUS(call, wanted) trial_expect_status(t, __FILE__, __LINE__, #call, call, wanted)
#define EXPECT_OK(call) trial_expect_status(t, __FILE__, __LINE__, #call, call, FERRY_OK)
#define EXPECT_ERROR_SAYS(text) trial_expect_error_says(t, __FILE__, __LINE__, text)

_Noreturn void trial_fail(trial *t, const char *file, int line, const char *format, ...)
    SUITE_PRINTF(4);
void trial_expect_equal(trial *t, const char *file, int line, const char *text, int64_t value,
                        int64_t wanted);
void trial_expect_status(trial *t, const char *file, int line, const char *text,
                         ferry_status status, ferry_status wanted);
void trial_expect_error_says(trial *t, const char *file, int line, const char *text);
/* Says what is being tried, for the report of a failure. */
void trial_note(trial *t, const char *format, ...) SUITE_PRINTF(2);

/* ---- Helpers -------------------------------------------------------------------------------- */

static inline int next_rank(const trial *t)
{
    return (t->rank + 1) % t->size;
}

static inline int previous_rank(const trial *t)
{
    return (t->rank + t->size - 1) % t->size;
}

/* Zeroed host memory, which is freed when the case ends, if not before. */
void *trial_allocate(trial *t, size_t count, size_t size);
void trial_free(trial *t, void *memory);

/* A seeded stream that is the same on all ranks, as long as they draw alike. */
uint64_t trial_random(trial *t);
size_t trial_below(trial *t, size_t limit);
/* Draws whether a sweep tries its next combination: under --sample N, one in N. */
bool trial_samples(trial *t);

/* Runs `body` in n threads of this rank, each with a trial of its own and the same stream. */
void trial_in_threads(trial *t, int n, void (*body)(trial *t, int thread, void *arg), void *arg);

/* Collective: the value of every setting in bytes that concerns this world, up to max_bytes.
 * Returns how many there are. */
enum { THRESHOLDS_MAX = 64 };
size_t trial_thresholds(trial *t, size_t thresholds[THRESHOLDS_MAX]);

uint64_t mix(uint64_t a, uint64_t b);
/* Fills host memory with bytes that depend on the seed and their position. */
void fill_pattern(void *memory, size_t bytes, uint64_t seed);
void sleep_milliseconds(int milliseconds);

/* ---- Buffers -------------------------------------------------------------------------------- */

/* Memory for t->comm, between guard bytes, with a model on the host of what it should hold. Write
 * inputs to the model and upload; write the right result to the model; make the call; check. */
typedef struct {
    uint8_t *data;
    uint8_t *model;
    size_t bytes;
} buffer;

/* It starts as the seed's pattern, uploaded, at `offset` (below 64) past a 64-byte boundary. */
buffer *buffer_create(trial *t, size_t bytes, size_t offset, uint64_t seed);
void buffer_free(trial *t, buffer *b);
void buffer_upload(trial *t, buffer *b);
/* What it holds once the calls so far are done; valid until the next use of the buffer. */
const uint8_t *buffer_download(trial *t, buffer *b);

/* It holds its model, and the guards are whole. */
#define EXPECT_BUFFER(b) buffer_expect(t, __FILE__, __LINE__, #b, b)
void buffer_expect(trial *t, const char *file, int line, const char *text, buffer *b);

#endif
