/* What a rank and the supervisor of `ferry run` tell each other, through variables and files of
 * the supervisor's: which rank ended first, which aborted, which went on, and where replacements
 * join. */
#include "base/error.h"
#include "boot/boot.h"
#include "boot/deadline.h"
#include "boot/launcher.h"
#include "boot/rendezvous.h"
#include "boot/source.h"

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

/* A variable of the supervisor that started this process, and not of an outer one; or NULL. */
static const char *own_variable(const char *name, announcement *ranks)
{
    const char *const value = secure_getenv(name);
    saved_error earlier;
    error_save(&earlier);
    const bool is_ours =
        value && launcher_announcement(ranks) == FERRY_OK && ranks->by == LAUNCHER_FERRY;
    (void)error_restore(&earlier, FERRY_OK);
    return is_ours ? value : NULL;
}

/* Or -1. The seal marks the supervisor's file: a variable that has travelled may name any other. */
static int open_own_file(const char *name, int flags, announcement *ranks)
{
    const char *const path = own_variable(name, ranks);
    const int file = path ? open(path, flags | O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    if (file < 0 || fcntl(file, F_GET_SEALS) == F_SEAL_SHRINK)
        return file;
    (void)close(file);
    return -1;
}

/* The ranks that hear of an abort may well exit before the rank that called it. */
void boot_note_abort(void)
{
    announcement ranks;
    const int file = open_own_file("FERRY_RUN_ABORTS", O_APPEND, &ranks);
    if (file < 0)
        return;
    (void)dprintf(file, "%d\n", ranks.rank);
    (void)close(file);
}

void boot_note_generation(int generation)
{
    announcement ranks;
    const int file = open_own_file("FERRY_RUN_GENERATIONS", 0, &ranks);
    if (file < 0)
        return;
    (void)!pwrite(file, &generation, sizeof generation, ranks.rank * (off_t)sizeof generation);
    (void)close(file);
}

void boot_launchers_address(ferry_options *options)
{
    announcement ranks;
    options->secret = own_variable("FERRY_RUN_SECRET", &ranks);
    options->address = options->secret ? own_variable("FERRY_RUN_ADDRESS", &ranks) : NULL;
}

ferry_status boot_direct_replacement(ferry_options *options)
{
    announcement ranks;
    if (options->address || options->group || options->exchange || options->adopt ||
        !own_variable("FERRY_RUN_REPLACES", &ranks) || ranks.size == 1)
        return FERRY_OK;
    boot_launchers_address(options);
    process_take_turn();
    const ferry_status status = process_claim_rank(&ranks, "");
    process_end_turn();
    return status;
}
