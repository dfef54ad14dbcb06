/* Declares the small helpers that every file of the plugin uses. */
#ifndef INMEM_COMMON_H
#define INMEM_COMMON_H

#include <ferry/plugin.h>

#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

/* Words with different writers lie this far apart: processors fetch cache lines in pairs. */
#define APART 128
#define LINE 64
#define KIB ((size_t)1024)

/* Staged data goes round a ring of this length, so that a line has left its last reader's L2 cache
 * before it is written again. Under a shared L3 cache, that doubles the speed. */
#define RING_BYTES (2048U * 1024U)

/* A short call is bound by its instructions, so the compiler is told which way it goes. Each caller
 * of an INLINED function gets its own copy, with what is constant there folded in. */
#ifdef __clang__ /* which warns where an `inline` function that is not static calls one that is */
#define INLINED __attribute__((always_inline, unused))
#else
#define INLINED inline __attribute__((always_inline))
#endif
#define OUT_OF_LINE __attribute__((noinline))
#define RARE __attribute__((cold, noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define TRY(expression)                           \
    do {                                          \
        const ferry_status tried_ = (expression); \
        if (UNLIKELY(tried_ != FERRY_OK))         \
            return tried_;                        \
    } while (0)

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Beyond this length glibc copies with x86's string instruction. */
#define VECTOR_COPY_MAX (2 * KIB)

void copy_long(void *to, const void *from, size_t bytes);

/* A buffer may be NULL where it is empty, which memcpy() does not allow. */
static INLINED void copy_bytes(void *to, const void *from, size_t bytes)
{
    if (UNLIKELY(bytes == 0 || to == from))
        return;
    if (LIKELY(bytes <= VECTOR_COPY_MAX))
        memcpy(to, from, bytes);
    else
        copy_long(to, from, bytes);
}

#ifdef __SSE2__
enum { HAS_NONTEMPORAL = true };
#else
enum { HAS_NONTEMPORAL = false }; /* copy_nontemporal() is a plain copy */
#endif

/* The least that is worth a flag of its own. */
#define NONTEMPORAL_PIECE (16 * KIB)

/* As copy_bytes(), but past the cache: it does not first fetch the lines that it overwrites. That
 * suits a buffer which is too large to stay there, or which another core reads. */
void copy_nontemporal(void *to, const void *from, size_t bytes);

static inline void copy_as(bool nontemporal, void *to, const void *from, size_t bytes)
{
    if (nontemporal)
        copy_nontemporal(to, from, bytes);
    else
        copy_bytes(to, from, bytes);
}

#define PREFETCHED_MAX (4 * KIB)

/* What data takes of a buffer that one rank fills ahead of another. A reader's processor fetches
 * beyond what is read, so a gap keeps it from taking the lines that are about to be written. */
static inline size_t spaced(size_t bytes)
{
    return round_up(bytes, APART) + (bytes > 0 && bytes < 16 * KIB ? KIB : 0);
}

/* GCC drops the calls of a function that does nothing but prefetch. */
static inline void keep_prefetches(void)
{
    __asm__ volatile("");
}

/* Takes the lines that a next call of this length would write from their last readers, while the
 * program has its turn. Long calls gain nothing. */
static inline void prefetch_to_write(const char *start, size_t bytes)
{
    for (size_t done = 0; bytes <= PREFETCHED_MAX && done < bytes; done += LINE)
        __builtin_prefetch(start + done, 1);
    keep_prefetches();
}

/* Fetches lines that another rank has probably written by now, so that the misses overlap. */
static inline void prefetch_to_read(const char *start, size_t bytes)
{
    for (size_t done = 0; bytes <= PREFETCHED_MAX && done < bytes; done += LINE)
        __builtin_prefetch(start + done, 0);
    keep_prefetches();
}

/* Between two looks at memory that a peer is about to write. Looks that come too fast take the
 * lines from it again and again. */
static inline void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* The system has refused what `doing` names, for the reason in errno. */
static inline ferry_status system_error(const ferry_instance *instance, const char *doing)
{
    char meaning[128];
    (void)instance->core->error(FERRY_ERR_RESOURCE, "inmem cannot %s: %s", doing,
                                strerror_r(errno, meaning, sizeof meaning));
    return FERRY_ERR_RESOURCE;
}

#endif
