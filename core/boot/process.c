/* Keeps a launcher's rank to one process, which makes one world at a time. */
#include "boot/source.h"

#include "base/error.h"
#include "base/hash.h"
#include "boot/deadline.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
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
    uint64_t identity = hash_word(hash_text(geteuid(), token), (uint64_t)ranks->rank);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = launcher_variable(variables[i]);
        identity = hash_text(identity, value ? value : "");
    }
    /* An address means something only in its network, and hydra's jobs have no name. */
    struct stat facts;
    const char *pmi = launcher_variable("PMI_FD");
    int socket = -1;
    if (stat("/proc/thread-self/ns/net", &facts) == 0)
        identity = hash_word(identity, facts.st_ino);
    if (pmi && launcher_parse_number(pmi, 0, INT_MAX, &socket) && fstat(socket, &facts) == 0)
        identity = hash_word(identity, facts.st_ino);
    return identity;
}

/* The claim is a lock on the byte of /dev/zero that the rank's number picks. Such a lock lasts as
 * long as its open file, and a mapping keeps that open. So the claim needs no file and no
 * descriptor, and is not inherited. Where the kernel offers none of this, ranks go unclaimed. */
static bool lock_byte(uint64_t identity)
{
    const int file = open("/dev/zero", O_RDWR | O_CLOEXEC);
    if (file < 0)
        return true;
    struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)(identity >> 2), .l_len = 1};
    const bool locked = fcntl(file, F_OFD_SETLK, &byte) == 0;
    const bool taken = !locked && errno == EAGAIN;
    void *anchor = locked ? mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (anchor != MAP_FAILED)
        (void)madvise(anchor, 1, MADV_DONTFORK);
    (void)close(file);
    return !taken;
}

ferry_status process_claim_rank(const announcement *ranks, const char *token)
{
    enum { REMEMBERED = 64 };
    static uint64_t claims[REMEMBERED];
    static size_t count;
    static pid_t owner;
    if (owner != getpid())
        count = 0;
    owner = getpid();

    const uint64_t identity = identify_rank(ranks, token);
    for (size_t i = 0; i < count; i++)
        if (claims[i] == identity)
            return FERRY_OK;
    if (count == REMEMBERED) /* a program that keeps changing the variables needs no guard */
        return FERRY_OK;
    if (!lock_byte(identity))
        return error_set(FERRY_ERR_CONFIG,
                         "start-up: another process on this host is rank %d of this job already. "
                         "A rank's child cannot join in its place: give the child a job of its "
                         "own with `ferry run`, or FERRY_RANK=0 FERRY_SIZE=1",
                         ranks->rank);
    claims[count++] = identity;
    return FERRY_OK;
}
