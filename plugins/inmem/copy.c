/* Copies long data where one memcpy() would be slow. */
#include "common.h"

/* It goes forwards, as the processor's prefetcher likes. */
void copy_by_lines(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, LINE);
    for (size_t done = LINE - (uintptr_t)to % LINE; done < bytes - LINE; done += LINE) {
        memcpy((char *)to + done, (const char *)from + done, LINE);
        __asm__(""); /* or the compiler makes one memcpy() of the loop */
    }
    memcpy((char *)to + bytes - LINE, (const char *)from + bytes - LINE, LINE);
}

/* Processors other than x86 notice a run of whole lines by themselves. */
#ifdef __SSE2__
#include <emmintrin.h>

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
void copy_nontemporal(void *to, const void *from, size_t bytes)
{
    copy_bytes(to, from, bytes);
}
#endif
