/* Whole reads and writes on a socket, up to a deadline. They raise no SIGPIPE and record no error.
 */
#ifndef BOOT_STREAM_H
#define BOOT_STREAM_H

#include <stddef.h>
#include <stdint.h>

typedef enum { STREAM_DONE, STREAM_LATE, STREAM_CLOSED } stream_result;

/* A deadline that has passed, to take only what needs no waiting. */
#define AT_ONCE INT64_C(0)

stream_result stream_send(int socket, const void *data, size_t bytes, int64_t deadline);

/* `*received` counts the bytes that have come, so a read that was late can be taken up again. */
stream_result stream_receive(int socket, void *data, size_t bytes, size_t *received,
                             int64_t deadline);

#endif
