/* Rank 1 stops while its puts land in rank 0's window, for longer than any timeout, and the world
 * fails. Nothing may land once rank 0's call has returned. With `timeout` set, that must be while
 * rank 1 is still stopped; without, it goes on once the log names it.
 *
 * It needs the stand-in, whose copies stop with their process. */
#include "pair.h"

#include <pthread.h>

enum { PUTS = 50000 };

static float values[PUTS], later[PUTS];
static pid_t stopped;

static void *resume_when_named(void *log)
{
    for (char line[1024]; fgets(line, sizeof line, log);) {
        dprintf(STDOUT_FILENO, "%s", line);
        if (strstr(line, "rank 1 is stopped or slow"))
            kill(stopped, SIGCONT);
    }
    return NULL;
}

static void watch_the_log(void)
{
    int ends[2];
    pthread_t reader;
    expect(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 &&
               pthread_create(&reader, NULL, resume_when_named, fdopen(ends[0], "r")) == 0,
           "a reader of the log");
}

/* Returns whether any put has landed. */
static bool look(const pair *self, const ferry_window *window, float *seen)
{
    copy_in_stream(seen, ferry_window_base(window), sizeof values, self->stream);
    MUST(cuStreamSynchronize(self->stream));
    return seen[0] != 0 || seen[PUTS - 1] != 0;
}

static _Noreturn void put_ones(const pair *self, ferry_window *window)
{
    float *const one = ferry_window_base(window);
    MUST(cuMemsetD32Async((uintptr_t)one, 0x3f800000, 1, self->stream));
    for (size_t i = 0; i < PUTS; i++)
        expect(ferry_put(window, one, sizeof *one, 0, i * sizeof *one) == FERRY_OK, "a put");
    (void)ferry_barrier(self->world);
    expect(ferry_fence(window) != FERRY_OK, "a fence that fails");
    _Exit(0);
}

int main(void)
{
    const pair self = pair_start();
    ferry_window *window = NULL;
    expect(ferry_window_create(self.comm, sizeof values, &window) == FERRY_OK, "a window");
    if (!self.child)
        put_ones(&self, window);

    expect(ferry_barrier(self.world) == FERRY_OK, "a barrier");
    for (const double end = seconds() + 0.3; seconds() < end && !look(&self, window, values);)
        continue;
    int how = 0;
    stopped = self.child;
    kill(stopped, SIGSTOP);
    expect(waitpid(stopped, &how, WUNTRACED) == stopped && WIFSTOPPED(how), "a stall");
    if (!getenv("FERRY_TIMEOUT"))
        watch_the_log();
    expect(ferry_abort(self.comm, NULL) == FERRY_OK, "an abort");
    (void)look(&self, window, values);

    kill(stopped, SIGCONT);
    expect(waitpid(stopped, &how, 0) == stopped && how == 0, "rank 1 to end");
    (void)look(&self, window, later);
    for (size_t i = 0; i < PUTS; i++)
        expect(later[i] == values[i], "no put after the failure");
    expect(ferry_finalize(self.world) == FERRY_OK, "the world to end");
    return 0;
}
