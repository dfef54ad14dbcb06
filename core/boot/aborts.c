/* Tells `ferry run` which rank aborted, since the ranks that hear of it may well exit first. */
#include "boot/boot.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void boot_note_abort(void)
{
    const char *path = secure_getenv("FERRY_RUN_ABORTS");
    const char *rank = getenv("FERRY_RANK");
    const int file =
        path && rank ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    if (file < 0)
        return;
    /* The seal marks the launcher's file: a variable that has travelled may name any other. */
    if (fcntl(file, F_GET_SEALS) == F_SEAL_SHRINK)
        (void)dprintf(file, "%s\n", rank);
    (void)close(file);
}
