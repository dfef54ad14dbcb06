/* The program's own part of a request, and messages to and from no rank. */
#include "suite.h"

enum { SUCCESSES, FAILURES, BYTES, CHANGED_TAG = 99 };

/* The room dies with its request, so it holds the address of the tallies. */
static void tally(ferry_attachment *attachment, ferry_message *got, int which)
{
    size_t *const tallies =
        (size_t *)(uintptr_t)attachment->room[5]; // NOLINT(performance-no-int-to-ptr)
    tallies[which]++;
    tallies[BYTES] = got->bytes;
    got->tag = CHANGED_TAG;
}

static void tally_success(ferry_attachment *attachment, ferry_message *got)
{
    tally(attachment, got, SUCCESSES);
}

static void tally_failure(ferry_attachment *attachment, ferry_message *got)
{
    tally(attachment, got, FAILURES);
}

static ferry_request *attached_receive(trial *t, char *byte, size_t *tallies)
{
    ferry_request *request;
    EXPECT_OK(ferry_irecv(t->comm, byte, 1, FERRY_BYTE, t->rank, 0, &request));
    ferry_attachment *const attachment = ferry_request_attachment(request);
    EXPECT(!attachment->on_success && !attachment->on_failure);
    *attachment = (ferry_attachment){tally_success, tally_failure, {[5] = (uintptr_t)tallies}};
    return request;
}

CASE(each_way_to_end_a_request_tells_its_attachment, .promise = 0, .host_only = true)
{
    EXPECT(!ferry_request_attachment(NULL));
    for (size_t i = 0; i < 20; i++) {
        const size_t way = i / 4, bytes = 1 + i % 2;
        size_t tallies[3] = {0}, index;
        char byte;
        ferry_message message = {.tag = CHANGED_TAG}, *const got = i & 2 ? &message : NULL;
        ferry_request *request = attached_receive(t, &byte, tallies);
        EXPECT_EQUAL(ferry_test(&request, NULL), FERRY_AGAIN);
        EXPECT_EQUAL(ferry_reap(1, &request, &(size_t){1}, NULL, NULL), FERRY_AGAIN);
        EXPECT_OK(ferry_send(t->comm, "ab", bytes, FERRY_BYTE, t->rank, 0));
        while (!ferry_has_ended(request, NULL))
            continue;
        EXPECT_EQUAL(tallies[SUCCESSES] + tallies[FAILURES], 0);
        const ferry_status status = way == 0   ? ferry_wait(&request, got)
                                    : way == 1 ? ferry_test(&request, got)
                                    : way == 2 ? ferry_reap(1, &request, &(size_t){1}, NULL, got)
                                    : way == 3 ? ferry_waitany(1, &request, &index, got)
                                               : ferry_waitall(1, &request, got);
        EXPECT_EQUAL(status, bytes == 1 ? FERRY_OK : FERRY_ERR_TRUNCATED);
        EXPECT(tallies[SUCCESSES] == (bytes == 1) && tallies[FAILURES] == (bytes == 2));
        EXPECT(tallies[BYTES] == bytes && message.tag == CHANGED_TAG);
    }
    size_t tallies[3] = {0};
    ferry_request *request = attached_receive(t, &(char){0}, tallies);
    EXPECT_OK(ferry_cancel(&request));
    EXPECT_EQUAL(tallies[SUCCESSES], 1);
}

CASE(an_end_can_be_read_without_freeing_the_request, .promise = 0, .host_only = true)
{
    size_t tallies[3] = {0};
    char byte;
    ferry_message got = {.tag = CHANGED_TAG};
    ferry_request *request = attached_receive(t, &byte, tallies);
    EXPECT(ferry_test(&request, &got) == FERRY_AGAIN && got.status == FERRY_AGAIN && got.tag == -1);
    got.status = FERRY_OK;
    EXPECT(!ferry_has_ended(request, &got) && got.status == FERRY_AGAIN);
    EXPECT(!ferry_peek(request));
    EXPECT_OK(ferry_send(t->comm, "ab", 2, FERRY_BYTE, t->rank, 0));
    while (!ferry_peek(request))
        continue;
    EXPECT(ferry_has_ended(request, &got) && ferry_peek(NULL));
    EXPECT(got.status == FERRY_ERR_TRUNCATED && got.source == t->rank && got.bytes == 2);
    EXPECT_ERROR_SAYS("has 2 bytes");
    EXPECT_STATUS(ferry_wait(&request, NULL), FERRY_ERR_TRUNCATED);
    EXPECT_EQUAL(tallies[FAILURES], 2);
    EXPECT(ferry_has_ended(NULL, &got) && got.status == FERRY_OK && got.source == -1);
}

CASE(messages_to_and_from_no_rank_end_at_once, .promise = 0)
{
    char byte = 7;
    ferry_request *requests[2];
    ferry_message got[5];
    EXPECT_OK(ferry_ssend(t->comm, &byte, 1, FERRY_BYTE, FERRY_NO_RANK, 3));
    EXPECT_OK(ferry_issend(t->comm, &byte, 1, FERRY_BYTE, FERRY_NO_RANK, 3, &requests[0]));
    EXPECT_OK(ferry_irecv(t->comm, &byte, 1, FERRY_BYTE, FERRY_NO_RANK, 3, &requests[1]));
    EXPECT_STATUS(ferry_cancel(&requests[1]), FERRY_AGAIN);
    EXPECT_OK(ferry_waitall(2, requests, got));
    EXPECT_OK(ferry_recv(t->comm, &byte, 1, FERRY_BYTE, FERRY_NO_RANK, 3, &got[2]));
    EXPECT_OK(ferry_probe(t->comm, FERRY_NO_RANK, 3, &got[3]));
    EXPECT_OK(ferry_iprobe(t->comm, FERRY_NO_RANK, FERRY_ANY_TAG, &got[4]));
    for (int i = 0; i < 5; i++)
        EXPECT(got[i].source == (i ? FERRY_NO_RANK : -1) && got[i].tag == -1 && got[i].bytes == 0);
    EXPECT_EQUAL(byte, 7);
    EXPECT_STATUS(ferry_send(t->comm, &byte, 1, FERRY_BYTE, FERRY_NO_RANK, -1), FERRY_ERR_ARGUMENT);
    EXPECT_STATUS(ferry_bcast(t->comm, &byte, 1, FERRY_BYTE, FERRY_NO_RANK), FERRY_ERR_ARGUMENT);
}
