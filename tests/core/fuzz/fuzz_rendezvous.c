/* Fuzzes what a rendezvous parses. The input is an address, a list of hosts, a frame, and all that
 * one connection sends to a real server, which listens on a local socket of this process's own. */
#include "boot/deadline.h"
#include "boot/frame.h"
#include "boot/launcher.h"
#include "boot/rendezvous.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void parse(const uint8_t *data, size_t size)
{
    char *written = strndup((const char *)data, size);
    address parsed;
    char host[32];
    if (address_parse(written, &parsed) && (!parsed.name[0] || !strstr(written, parsed.name)))
        abort();
    if (slurm_first_host(written, host, sizeof host) && (!host[0] || strpbrk(host, "[],")))
        abort();
    free(written);

    frame head;
    unsigned char again[FRAME_BYTES];
    if (size >= FRAME_BYTES && frame_decode(data, &head)) {
        frame_encode(&head, again);
        if (memcmp(data, again, FRAME_BYTES) != 0)
            abort();
    }
}

/* Its connections end, so the server must never have to wait for its deadline: it has none. */
static void *run_server(void *place)
{
    ferry_boot boot = {.size = 2};
    if (server_open(place, &boot) != FERRY_OK)
        return NULL;
    char all[8];
    while (boot.allgather(&boot, "mine", all, 4) == FERRY_OK)
        if (memcmp(all, "mine", 4) != 0)
            abort();
    boot.close(&boot);
    return NULL;
}

/* Sends the bytes, and waits for the server to hang up. */
static void call(int connection, const void *data, size_t size)
{
    char answers[4096];
    (void)socket_send(connection, data, size, NEVER);
    (void)shutdown(connection, SHUT_WR);
    (void)socket_receive(connection, answers, sizeof answers, &(size_t){0}, NEVER);
    (void)close(connection);
}

static void converse(const uint8_t *data, size_t size)
{
    const logger quiet = {FERRY_LOG_ERROR, 0};
    rendezvous place = {.log = &quiet};
    char name[64];
    (void)snprintf(name, sizeof name, "@ferry-fuzz-%d", getpid());
    pthread_t server;
    if (!address_parse(name, &place.at) || pthread_create(&server, NULL, run_server, &place) != 0)
        abort();
    int connection = -1;
    while (address_connect(&place.at, NEVER, &connection) != FERRY_OK)
        (void)sched_yield();
    call(connection, data, size);

    /* If that was a stray, the server still admits a true rank. */
    unsigned char hello[FRAME_BYTES];
    frame_encode(&(frame){.kind = FRAME_HELLO, .rank = 1, .size = 2}, hello);
    if (address_connect(&place.at, NEVER, &connection) == FERRY_OK)
        call(connection, hello, sizeof hello);
    (void)pthread_join(server, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    if (size > 0 && data[0] == 'F')
        converse(data, size);
    return 0;
}
