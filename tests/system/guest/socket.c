/* What the socket plugin does beyond the conformance suite: where it listens, whom it lets in, and
 * what it delivers as it closes. */
#include "harness.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

enum { DESCRIPTORS_MAX = 256 };

static int strangers[3], stranger_count;

/* Only the plugin listens in this process, and only while the ranks exchange their addresses. */
static bool find_listener(struct sockaddr_in *address)
{
    for (int descriptor = 0; descriptor < DESCRIPTORS_MAX; descriptor++) {
        int listens = 0;
        socklen_t length = sizeof listens, address_length = sizeof *address;
        if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &length) == 0 && listens &&
            getsockname(descriptor, (struct sockaddr *)address, &address_length) == 0)
            return true;
    }
    return false;
}

/* One stranger is silent, one says too little, and one claims to be rank 0 without the secret. */
static int exchange_with_strangers(const void *mine, void *all, size_t bytes, void *context)
{
    static const char zeros[16];
    struct sockaddr_in address = {0};
    while (stranger_count < 3 && find_listener(&address)) {
        CHECK(address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
        const int stranger = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(connect(stranger, (struct sockaddr *)&address, sizeof address) == 0);
        CHECK(send(stranger, zeros, 8 * (size_t)stranger_count, 0) >= 0);
        strangers[stranger_count++] = stranger;
    }
    return job_options(NULL).exchange(mine, all, bytes, context);
}

static void listens_on_loopback_and_drops_strangers(int rank)
{
    ferry_options options = job_options(rank ? "host = not-resolvable" : "host = nor-this");
    ferry_comm *world;
    struct sockaddr_in address;
    options.exchange = exchange_with_strangers;
    CHECK_OK(ferry_init(&options, &world));
    CHECK(stranger_count == 3 && !find_listener(&address));
    for (int i = 1; i < stranger_count; i++)
        CHECK(recv(strangers[i], &address, 1, 0) <= 0);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

/* Rank 0 leaves with unread data of its own, while most of what it sent is still on its way. */
static void delivers_what_it_sent_before_closing(int rank)
{
    enum { COUNT = 1024 }; /* short enough not to wait for its receive */
    static uint32_t words[COUNT];
    ferry_comm *world = job_join(NULL);
    if (rank == 1)
        CHECK_OK(ferry_send(world, words, 1, FERRY_UINT32, 0, 0));
    job_meet();
    if (rank == 1)
        usleep(100000);
    for (uint32_t i = 1; i <= 256; i++) {
        words[COUNT - 1] = rank == 0 ? i : 0;
        CHECK_OK(rank == 0 ? ferry_send(world, words, COUNT, FERRY_UINT32, 1, 0)
                           : ferry_recv(world, words, COUNT, FERRY_UINT32, 0, 0, NULL));
        CHECK(words[COUNT - 1] == i);
    }
    CHECK_OK(ferry_finalize(world));
}

/* It stays with its sender, and holds up nothing behind it. */
static void a_long_message_waits_for_its_receive(int rank)
{
    static char data[100000];
    ferry_comm *world = job_join(NULL);
    ferry_request *send = NULL;
    data[sizeof data - 1] = (char)(rank == 0);
    if (rank == 0)
        CHECK_OK(ferry_isend(world, data, sizeof data, FERRY_BYTE, 1, 0, &send));
    CHECK_OK(ferry_barrier(world));
    CHECK_OK(ferry_barrier(world));
    CHECK(rank == 1 || ferry_test(&send, NULL) == FERRY_AGAIN);
    job_meet();
    CHECK_OK(rank == 0 ? ferry_wait(&send, NULL)
                       : ferry_recv(world, data, sizeof data, FERRY_BYTE, 0, 0, NULL));
    CHECK(data[sizeof data - 1] == 1);
    CHECK_OK(ferry_finalize(world));
}

/* Each has sent far more than the sockets hold, and neither ever receives it. */
static void ranks_that_flood_each_other_can_finalize(int rank)
{
    static const char data[16000];
    ferry_comm *world = job_join("timeout = 60s");
    for (int i = 0; i < 1000; i++)
        CHECK_OK(ferry_send(world, data, sizeof data, FERRY_BYTE, 1 - rank, 0));
    CHECK_OK(ferry_barrier(world));
    CHECK_OK(ferry_finalize(world));
}

static void names_an_interface_that_is_missing(int rank)
{
    const ferry_options options =
        job_options(rank ? "socket.interface = absent9" : "socket.interface = lo");
    ferry_comm *world;
    CHECK(ferry_init(&options, &world) == FERRY_ERR_CONFIG && error_says("absent9"));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(listens_on_loopback_and_drops_strangers, .ranks = 2),
        TEST_PROGRAM(delivers_what_it_sent_before_closing, .ranks = 2),
        TEST_PROGRAM(a_long_message_waits_for_its_receive, .ranks = 2),
        TEST_PROGRAM(ranks_that_flood_each_other_can_finalize, .ranks = 2),
        TEST_PROGRAM(names_an_interface_that_is_missing, .ranks = 2),
    };
    setenv("FERRY_BACKEND", "socket", 1);
    return test_main(tests, LENGTH(tests), argc, argv);
}
