/* A file that is appended to through a mapping. That takes no system call, and what was written
 * survives the process, however that ends. If it is killed, zeros follow the last byte. */
#ifndef BASE_JOURNAL_H
#define BASE_JOURNAL_H

#include <ferry/ferry.h>

#include <sys/types.h>

typedef struct {
    int descriptor;
    off_t length;
    char *chunk; /* the mapped part, in which the next byte lies; NULL where that is not yet made */
} journal;

/* The file must not exist. */
ferry_status journal_create(journal *self, const char *path);
/* After an error the file may hold a part of the bytes, and only closing is left. */
ferry_status journal_append(journal *self, const char *bytes, size_t length);
void journal_close(journal *self);

#endif
