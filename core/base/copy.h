/* Copies the program's data. */
#ifndef BASE_COPY_H
#define BASE_COPY_H

#include <string.h>

/* Beyond 2 KiB glibc copies with x86's string instruction. On AMD's Zen 3 that is up to 20 times
 * slower if the target lies a little further into its page than the source. */
static inline void copy_in_pieces(void *to, const void *from, size_t bytes)
{
    enum { PIECE = 2048 };
    for (size_t done = 0; done < bytes; done += PIECE) {
        size_t piece = bytes - done < PIECE ? bytes - done : PIECE;
        __asm__("" : "+r"(piece)); /* or the compiler would use that instruction itself */
        memcpy((char *)to + done, (const char *)from + done, piece);
    }
}

#endif
