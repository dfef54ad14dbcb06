/* Keeps a launcher's rank to one process, which makes one world at a time. */
#include "boot/source.h"

#include "base/error.h"
#include "base/hash.h"
#include "boot/deadline.h"
#include "boot/sockets.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* The process in which a thread has the turn. Unlike a mutex, it is free in a forked child. */
static _Atomic pid_t turn;

bool process_try_turn(void)
{
    const pid_t self = getpid();
    return atomic_exchange(&turn, self) != self;
}

void process_take_turn(void)
{
    while (!process_try_turn())
        (void)deadline_poll(NULL, 0, deadline_after(MILLISECOND));
}

void process_end_turn(void)
{
    atomic_store(&turn, 0);
}

/* A number that a rank shares with its children, and with no other rank on the host. */
static uint64_t identify_rank(const announcement *ranks, const char *token)
{
    static const char *const variables[] = {"FERRY_RENDEZVOUS", "MASTER_ADDR",       "MASTER_PORT",
                                            "PMIX_NAMESPACE",   "PMIX_RANK",         "SLURM_JOB_ID",
                                            "SLURM_STEP_ID",    "PMIX_SERVER_URI21", "PMI_FD"};
    uint64_t identity = hash_word(hash_text(ranks->job, token), (uint64_t)ranks->rank);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = launcher_variable(variables[i]);
        identity = hash_text(identity, value ? value : "");
    }
    /* Hydra's jobs have no name. */
    const char *pmi = launcher_variable("PMI_FD");
    int socket = -1;
    if (pmi && launcher_parse_number(pmi, 0, INT_MAX, &socket))
        identity = hash_word(identity, socket_inode(socket));
    return identity;
}

/* The claim is a socket that is bound to the rank's number in the abstract namespace. It accepts
 * nothing, leaves no file and closes on exec. */
static struct {
    int socket;
    ino_t inode; /* 0 if there is none */
    uint64_t identity;
} claim;

/* The program may have closed the descriptor, and have its number in use again. */
static bool holds_claim(void)
{
    return claim.inode != 0 && socket_inode(claim.socket) == claim.inode;
}

static void release_claim(void)
{
    if (holds_claim())
        (void)close(claim.socket);
    claim.inode = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, release_claim);
}

ferry_status process_claim_rank(const announcement *ranks, const char *token)
{
    const uint64_t identity = identify_rank(ranks, token);
    if (holds_claim() && claim.identity == identity)
        return FERRY_OK;
    release_claim();
    address name = {0};
    (void)snprintf(name.name, sizeof name.name, "ferry-rank-%u-%016" PRIx64, (unsigned)geteuid(),
                   identity);
    claim.socket = address_reserve(&name);
    if (claim.socket < 0 && errno == EADDRINUSE)
        return error_set(FERRY_ERR_CONFIG,
                         "start-up: another process on this host is rank %d of this job already. "
                         "A rank's child cannot join in its place: give the child a job of its "
                         "own with `ferry run`, or FERRY_RANK=0 FERRY_SIZE=1",
                         ranks->rank);
    /* Where the kernel refuses the socket, the rank goes unclaimed. */
    claim.inode = socket_inode(claim.socket);
    claim.identity = identity;
    return FERRY_OK;
}
