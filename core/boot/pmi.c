/* Start-up through PMI-1's wire protocol, which MPICH's hydra and srun --mpi=pmi2 serve. */
#include "base/error.h"
#include "base/text.h"
#include "boot/deadline.h"
#include "boot/pmi_reply.h"
#include "boot/sockets.h"
#include "boot/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

/* Servers take values of 1024 characters, but some count the whole line against that. */
enum { LINE_BYTES = 2048, STORE_NAME_BYTES = 257, PIECE_BYTES = 320 };

/* A launcher's connection cannot be made twice, so it lasts as long as the process. Only the thread
 * that holds the process's turn touches it. */
static struct {
    pid_t owner; /* 0 until it is greeted */
    int socket;
    ino_t inode;
    bool broken; /* a reply is outstanding, so the next would be mistaken for it */
    uint64_t round;
    size_t piece_bytes;
    char store[STORE_NAME_BYTES];
    char reply[LINE_BYTES];
} server;

/* A server speaks only when asked, and one line at a time, so all that has come is the reply. */
static socket_result receive_reply(int64_t deadline)
{
    size_t length = 0;
    while (length == 0 || server.reply[length - 1] != '\n') {
        if (length == LINE_BYTES)
            return SOCKET_CLOSED;
        const socket_result result =
            socket_receive(server.socket, server.reply, length + 1, &length, deadline);
        if (result != SOCKET_DONE)
            return result;
        (void)socket_receive(server.socket, server.reply, LINE_BYTES, &length, AT_ONCE);
    }
    server.reply[length - 1] = '\0';
    return SOCKET_DONE;
}

/* Sends a line and reads the reply, which must be a successful `answer`. */
FERRY_PRINTF(3)
static ferry_status ask(int64_t timeout, const char *answer, const char *format, ...)
{
    char bytes[LINE_BYTES];
    text line = text_in(bytes, sizeof bytes);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&line, format, arguments);
    va_end(arguments);
    text_add(&line, "\n");

    const int64_t deadline = deadline_after(timeout);
    server.broken = true;
    socket_result result = socket_send(server.socket, line.bytes, line.length, deadline);
    if (result == SOCKET_DONE)
        result = receive_reply(deadline);
    if (result == SOCKET_TIMED_OUT)
        return error_set(FERRY_ERR_TIMEOUT,
                         "start-up: not all ranks have arrived after %g s, and the launcher's PMI "
                         "does not say which (no %s); " DEADLINE_CURE,
                         deadline_seconds(timeout), answer);
    if (result == SOCKET_CLOSED)
        return error_set(FERRY_ERR_PEER_LOST,
                         "start-up: the launcher has closed PMI_FD, as it does when a rank has "
                         "died or this process has finalized MPI");
    if (!pmi_reply_is(server.reply, answer))
        return error_set(FERRY_ERR_TRANSPORT, "start-up: the launcher's PMI said '%.200s', not %s",
                         server.reply, answer);
    server.broken = false;
    return FERRY_OK;
}

static ferry_status garbled(const char *what)
{
    server.broken = true;
    return error_set(FERRY_ERR_TRANSPORT, "start-up: the launcher's PMI gave no %s in '%.200s'",
                     what, server.reply);
}

static size_t piece_at(size_t offset, size_t bytes)
{
    return bytes - offset < server.piece_bytes ? bytes - offset : server.piece_bytes;
}

/* A key can be put only once, so each names its round, its rank and its piece of the share. */
#define KEY "kvsname=%s key=ferry-%" PRIu64 "-%d-%zu"

static ferry_status pmi_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    char digits[2 * PIECE_BYTES + 1];
    const uint64_t round = server.round++;
    for (size_t offset = 0; offset < bytes; offset += server.piece_bytes) {
        pmi_encode((const char *)mine + offset, piece_at(offset, bytes), digits);
        TRY(ask(boot->timeout, "put_result", "cmd=put " KEY " value=%s", server.store, round,
                boot->rank, offset, digits));
    }
    TRY(ask(boot->timeout, "barrier_out", "cmd=barrier_in"));
    for (int rank = 0; rank < boot->size; rank++) {
        char *share = (char *)all + (size_t)rank * bytes;
        for (size_t offset = 0; offset < bytes; offset += server.piece_bytes) {
            TRY(ask(boot->timeout, "get_result", "cmd=get " KEY, server.store, round, rank,
                    offset));
            if (!pmi_reply_field(server.reply, "value", digits, sizeof digits) ||
                !pmi_decode(digits, share + offset, piece_at(offset, bytes)))
                return garbled("value of the right length");
        }
    }
    return FERRY_OK;
}

static ferry_status greet(int64_t timeout)
{
    char number[16];
    int longest = 0;
    TRY(ask(timeout, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1"));
    TRY(ask(timeout, "maxes", "cmd=get_maxes"));
    if (!pmi_reply_field(server.reply, "vallen_max", number, sizeof number) ||
        !launcher_parse_number(number, 3, INT_MAX, &longest))
        return garbled("vallen_max");
    server.piece_bytes = longest > 2 * PIECE_BYTES ? PIECE_BYTES : (size_t)(longest - 1) / 2;
    TRY(ask(timeout, "my_kvsname", "cmd=get_my_kvsname"));
    if (!pmi_reply_field(server.reply, "kvsname", server.store, sizeof server.store))
        return garbled("kvsname");
    return FERRY_OK;
}

/* A launcher ends the job when a rank exits without this goodbye, so a start-up that broke off
 * leaves it out. It comes after the handlers of atexit(). By then an MPI library that has taken the
 * connection over has closed it, or its plugin has unset PMI_FD to keep the goodbye unsaid. */
__attribute__((destructor)) static void say_goodbye(void)
{
    if (server.owner == getpid() && !server.broken && launcher_variable("PMI_FD") &&
        socket_inode(server.socket) == server.inode && process_try_turn())
        (void)ask(SECOND, "finalize_ack", "cmd=finalize");
}

ferry_status pmi_open(const announcement *ranks, ferry_boot *boot)
{
    int socket = -1;
    TRY(launcher_number("PMI_FD", 0, INT_MAX, &socket));
    const ino_t inode = socket_inode(socket);
    /* The number of a connection that the program has closed may stand for one of its own, or for
     * the rank's claim. */
    struct sockaddr peer;
    if (inode == 0 || getpeername(socket, &peer, &(socklen_t){sizeof peer}) != 0 ||
        (server.owner == getpid() && server.socket == socket && server.inode != inode))
        return error_set(FERRY_ERR_CONFIG,
                         "PMI_FD is %d, which is not an open socket: this process has finalized "
                         "MPI, which cannot start again, or a wrapper between the launcher and it "
                         "has closed the descriptor",
                         socket);
    if (server.owner != getpid() || server.inode != inode) {
        server.owner = getpid();
        server.socket = socket;
        server.inode = inode;
        server.round = 0;
        /* A plugin whose library would greet the server again sees from this that it is late. */
        (void)fcntl(socket, F_SETOWN, server.owner);
        TRY(greet(boot->timeout));
    }
    if (server.broken)
        return error_set(FERRY_ERR_TRANSPORT,
                         "start-up: an earlier one broke off, and the "
                         "launcher's PMI cannot be used again by this process");
    boot->rank = ranks->rank;
    boot->size = ranks->size;
    boot->allgather = pmi_allgather;
    return FERRY_OK;
}
