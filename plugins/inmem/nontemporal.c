/* Copies with non-temporal stores on x86. Other processors notice a run of whole lines by
 * themselves. */
#include "common.h"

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
