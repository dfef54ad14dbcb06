/* Reports failed checks, and holds the helpers that need no world. */
#include "harness.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#pragma weak ferry_last_error

int (*harness_before_failing)(void);

void harness_fail(const char *file, int line, const char *format, ...)
{
    char text[1 << 14], who[32] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const int rank = harness_before_failing ? harness_before_failing() : -1;
    if (rank >= 0)
        snprintf(who, sizeof who, "rank %d: ", rank);
    const char *const error = ferry_last_error ? ferry_last_error() : "";
    fflush(stdout);
    fprintf(stderr, "%s:%d: FAILED: %s%s%s%s\n", file, line, who, text,
            *error ? "\n    the last error: " : "", error);
    _exit(EXIT_FAILURE);
}

void harness_equal(const char *file, int line, const char *what, long long seen, long long wanted)
{
    if (seen != wanted)
        harness_fail(file, line, "%s is %lld, not %lld", what, seen, wanted);
}

void harness_contains(const char *file, int line, const char *text, const char *part)
{
    if (!strstr(text, part))
        harness_fail(file, line, "'%s' is not in '%s'", part, text);
}

void skip_test(const char *reason)
{
    const char *const ci = getenv("CI");
    fprintf(stderr, "cannot test: %s\n", reason);
    exit(ci && strcmp(ci, "true") == 0 ? EXIT_FAILURE : 77);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void pause_for(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

unsigned char *filled(size_t bytes, int value)
{
    unsigned char *const buffer = malloc(bytes);
    CHECK(buffer != NULL);
    return memset(buffer, value, bytes);
}

bool holds_only(const void *buffer, size_t bytes, int value)
{
    const unsigned char *const first = buffer;
    return bytes == 0 || (*first == value && memcmp(first, first + 1, bytes - 1) == 0);
}

void *shared_zeros(size_t bytes)
{
    void *const memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

int count_of(const char *part, const char *text)
{
    int count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

static int count_entries(const char *path)
{
    DIR *const folder = opendir(path);
    CHECK(folder != NULL);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int count_descriptors(void)
{
    return count_entries("/proc/self/fd") - 1; /* one is the listing's own */
}

int count_threads(void)
{
    return count_entries("/proc/self/task");
}
