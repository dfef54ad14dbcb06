/* Copies long data where one memcpy() would be slow. */
#include "common.h"

/* Whole lines of the target after the first piece. */
void copy_in_pieces(void *to, const void *from, size_t bytes)
{
    size_t piece = VECTOR_COPY_MAX - (uintptr_t)to % LINE;
    for (size_t done = 0; done < bytes; done += piece, piece = VECTOR_COPY_MAX) {
        piece = smaller(piece, bytes - done);
        __asm__("" : "+r"(piece)); /* or GCC, which knows a bound, uses the string instruction */
        memcpy((char *)to + done, (const char *)from + done, piece);
    }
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
