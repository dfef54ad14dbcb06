/* What a rank and the supervisor of `ferry run` tell each other, through two files of the
 * supervisor's: which rank ended first, and which aborted. */
#include "base/error.h"
#include "boot/boot.h"
#include "boot/deadline.h"
#include "boot/launcher.h"
#include "boot/rendezvous.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

ferry_status supervisor_check_exits(const rendezvous *place)
{
    char first_exit[256];
    const int file = place->exits ? open(place->exits, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return FERRY_OK;
    /* A variable that has travelled may name a pipe, from which pread() takes nothing. */
    const ssize_t bytes = pread(file, first_exit, sizeof first_exit, 0);
    (void)close(file);
    if (bytes <= 0)
        return FERRY_OK;
    return error_set(FERRY_ERR_PEER_LOST, "start-up: %.*s before the world was made", (int)bytes,
                     first_exit);
}

ferry_status supervisor_report_lost(const rendezvous *place, int rank)
{
    const int64_t deadline = deadline_after(SECOND / 2);
    while (place->exits && supervisor_check_exits(place) == FERRY_OK && clock_now() < deadline)
        (void)deadline_poll(NULL, 0, deadline_after(MILLISECOND));
    return error_set(FERRY_ERR_PEER_LOST, "start-up: rank %d was lost before the world was made",
                     rank);
}

/* The ranks that hear of an abort may well exit before the rank that called it. */
void boot_note_abort(void)
{
    const char *path = secure_getenv("FERRY_RUN_ABORTS");
    saved_error earlier;
    announcement ranks;
    error_save(&earlier);
    const bool is_ours =
        path && launcher_announcement(&ranks) == FERRY_OK && ranks.by == LAUNCHER_FERRY;
    (void)error_restore(&earlier, FERRY_OK);
    const int file =
        is_ours ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    if (file < 0)
        return;
    /* The seal marks the launcher's file: a variable that has travelled may name any other. */
    if (fcntl(file, F_GET_SEALS) == F_SEAL_SHRINK)
        (void)dprintf(file, "%d\n", ranks.rank);
    (void)close(file);
}
