/* The inbox by itself: many senders, every length, and counters that wrap. */
#include "inmem/queue.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SENDERS = 3, MESSAGES = 4000 };

static inbox box;

/* As it would be after nearly 2^32 cells and bytes. */
static int start_near_the_wrap(void **state)
{
    (void)state;
    const uint32_t cells = UINT32_MAX - 700;
    const uint64_t position = (uint64_t)cells << 32 | (0U - 3 * INBOX_BYTES - APART);
    box.tail = box.head = box.head_seen = position;
    for (uint32_t at = cells - INBOX_CELLS; at != cells; at++)
        box.cells[at % INBOX_CELLS].stamp = at + 1;
    return 0;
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
        const cell_header header = {
            .bytes = length_of(number), .peer = *(int *)peer, .envelope.tag = number};
        memset(payload, number + header.peer, header.bytes);
        while (!inbox_put(&box, &header, payload))
            sched_yield();
    }
    return NULL;
}

static void every_message_arrives_whole_and_in_order(void **state)
{
    (void)state;
    pthread_t threads[SENDERS];
    int peers[SENDERS], next[SENDERS] = {0};
    for (int i = 0; i < SENDERS; i++) {
        peers[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, send_all, &peers[i]), 0);
    }
    char expected[INBOX_PAYLOAD_MAX];
    for (int received = 0; received < SENDERS * MESSAGES; received++) {
        const cell *first;
        while (!(first = inbox_first(&box)))
            sched_yield();
        const int number = next[first->header.peer]++;
        assert_int_equal(first->header.envelope.tag, number);
        assert_int_equal(first->header.bytes, length_of(number));
        memset(expected, number + first->header.peer, first->header.bytes);
        assert_true(memcmp(inbox_payload(&box, first), expected, first->header.bytes) == 0);
        inbox_drop(&box, first);
    }
    for (int i = 0; i < SENDERS; i++)
        pthread_join(threads[i], NULL);
    assert_null(inbox_first(&box));
    assert_true(box.head >> 32 < SENDERS * MESSAGES);
}

static void a_full_inbox_refuses_until_it_is_read(void **state)
{
    (void)state;
    const cell_header header = {0};
    for (int turn = 0; turn < 3; turn++) {
        for (unsigned i = 0; i < INBOX_CELLS; i++)
            assert_true(inbox_put(&box, &header, NULL));
        assert_false(inbox_put(&box, &header, NULL));
        const uint32_t mark = inbox_mark(&box);
        for (unsigned i = 0; i < INBOX_CELLS; i++) {
            assert_false(inbox_has_passed(&box, mark));
            inbox_drop(&box, inbox_first(&box));
        }
        assert_true(inbox_has_passed(&box, mark));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_message_arrives_whole_and_in_order, start_near_the_wrap),
        cmocka_unit_test_setup(a_full_inbox_refuses_until_it_is_read, start_near_the_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
