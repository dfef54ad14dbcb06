/* The inbox by itself: many senders, every length, and counters that wrap. */
#include "inmem/queue.h"

#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { SENDERS = 3, MESSAGES = 4000 };

static inbox box;
static byte_ring ring;

/* As it would be after nearly 2^32 cells and bytes. */
static void start_near_the_wrap(void)
{
    const uint32_t cells = UINT32_MAX - 700;
    const uint64_t position = (uint64_t)cells << 32 | (0U - 3 * INBOX_BYTES - APART);
    box.tail = box.head = box.head_seen = position;
    for (uint32_t at = cells - INBOX_CELLS; at != cells; at++)
        box.cells[at % INBOX_CELLS].stamp = at + 1;
}

static uint32_t length_of(int number)
{
    return number % 7 == 0 ? (uint32_t)number * 2654435761U % (INBOX_PAYLOAD_MAX + 1)
                           : (uint32_t)number % 200;
}

static void *send_all(void *peer)
{
    char payload[INBOX_PAYLOAD_MAX];
    for (int number = 0; number < MESSAGES; number++) {
        const cell_header header = {.nontemporal = number % 2,
                                    .bytes = length_of(number),
                                    .peer = *(int *)peer,
                                    .envelope.tag = number};
        memset(payload, number + header.peer, header.bytes);
        while (!inbox_put(&box, &ring, &header, payload))
            sched_yield();
    }
    return NULL;
}

static void every_message_arrives_whole_and_in_order(void)
{
    start_near_the_wrap();
    pthread_t threads[SENDERS];
    int peers[SENDERS], next[SENDERS] = {0};
    for (int i = 0; i < SENDERS; i++) {
        peers[i] = i;
        CHECK_EQUAL(pthread_create(&threads[i], NULL, send_all, &peers[i]), 0);
    }
    char expected[INBOX_PAYLOAD_MAX];
    for (int received = 0; received < SENDERS * MESSAGES; received++) {
        const cell *first;
        while (!(first = inbox_first(&box)))
            sched_yield();
        const int number = next[first->header.peer]++;
        CHECK_EQUAL(first->header.envelope.tag, number);
        CHECK_EQUAL(first->header.bytes, length_of(number));
        memset(expected, number + first->header.peer, first->header.bytes);
        CHECK(memcmp(inbox_payload(&box, &ring, first), expected, first->header.bytes) == 0);
        inbox_drop(&box, first);
    }
    for (int i = 0; i < SENDERS; i++)
        pthread_join(threads[i], NULL);
    CHECK(!inbox_first(&box));
    CHECK(box.head >> 32 < SENDERS * MESSAGES);
}

static void a_full_inbox_refuses_until_it_is_read(void)
{
    start_near_the_wrap();
    const cell_header header = {0};
    for (int turn = 0; turn < 3; turn++) {
        for (unsigned i = 0; i < INBOX_CELLS; i++)
            CHECK(inbox_put(&box, &ring, &header, NULL));
        CHECK(!inbox_put(&box, &ring, &header, NULL));
        const uint32_t mark = inbox_mark(&box);
        for (unsigned i = 0; i < INBOX_CELLS; i++) {
            CHECK(!inbox_has_passed(&box, mark));
            inbox_drop(&box, inbox_first(&box));
        }
        CHECK(inbox_has_passed(&box, mark));
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_message_arrives_whole_and_in_order),
        TEST(a_full_inbox_refuses_until_it_is_read),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
