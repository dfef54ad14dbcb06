/* Copies long data where one memcpy() would be slow. */
#include "common.h"

#ifdef __SSE2__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

static INLINED AVX2 void copy_line(char *to, const char *from)
{
    _mm256_storeu_si256((void *)to, _mm256_loadu_si256((const void *)from));
    _mm256_storeu_si256((void *)(to + LINE / 2),
                        _mm256_loadu_si256((const void *)(from + LINE / 2)));
}

static AVX2 void copy_by_lines(char *to, const char *from, size_t bytes)
{
    copy_line(to, from);
    for (size_t at = LINE - (uintptr_t)to % LINE; at < bytes - LINE; at += LINE)
        copy_line(to + at, from + at);
    copy_line(to + bytes - LINE, from + bytes - LINE);
}

/* On AMD's Zen 3 the string instruction takes up to 1.8 times as long as that, and up to 20 times
 * if the target lies a little further into its page than the source. */
void copy_long(void *to, const void *from, size_t bytes)
{
    if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx2"))
        copy_by_lines(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

void copy_nontemporal(void *to, const void *from, size_t bytes)
{
    if (to == from)
        return;
    size_t done = smaller(-(uintptr_t)to % LINE, bytes);
    copy_bytes(to, from, done);
    for (; bytes - done >= LINE; done += LINE) {
        const __m128i *const source = (const void *)((const char *)from + done);
        __m128i *const target = (void *)((char *)to + done);
        const __m128i line[] = {_mm_loadu_si128(source), _mm_loadu_si128(source + 1),
                                _mm_loadu_si128(source + 2), _mm_loadu_si128(source + 3)};
        for (int i = 0; i < 4; i++)
            _mm_stream_si128(target + i, line[i]);
    }
    if (done < bytes)
        memcpy((char *)to + done, (const char *)from + done, bytes - done);
    _mm_sfence(); /* a release does not order these stores */
}
#else
void copy_long(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

/* Other processors notice a run of whole lines by themselves. */
void copy_nontemporal(void *to, const void *from, size_t bytes)
{
    copy_bytes(to, from, bytes);
}
#endif
