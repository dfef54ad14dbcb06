/* Calls that differ in their kind, their count or their root never share a code. */
#include "collectives/call.h"
#include "collectives/tag.h"
#include "harness.h"

static bool taken[CALL_CODES];

static void claim_code(ferry_call call)
{
    static const size_t counts[1];
    ferry_request request = {.call = call, .comm = &(ferry_comm){.size = 1}, .earlier_calls = 99};
    request.call.in_counts = request.call.out_counts = counts;
    const uint32_t code = tag_code(&request);
    CHECK(code < CALL_CODES && !taken[code]);
    taken[code] = true;
}

static void kinds_differ(void)
{
    memset(taken, 0, sizeof taken);
    for (int collective = 0; collective < COLLECTIVES; collective++)
        for (int form = FERRY_BLOCKING; form <= FERRY_PERSISTENT; form++)
            for (ferry_type type = FERRY_BYTE; type <= FERRY_FLOAT64_INDEX; type++)
                for (ferry_op op = FERRY_SUM - 1; op <= FERRY_REPLACE; op++)
                    claim_code((ferry_call){.collective = collective,
                                            .form = form,
                                            .type = type,
                                            .op = op < FERRY_SUM ? 0 : op});
}

static void counts_and_roots_differ(void)
{
    const ferry_call bcast = {.collective = FERRY_BCAST, .type = FERRY_BYTE};
    memset(taken, 0, sizeof taken);
    for (ferry_call call = bcast; call.count < CALL_CODES; call.count++)
        claim_code(call);
    memset(taken, 0, sizeof taken);
    for (ferry_call call = bcast; call.root < CALL_CODES; call.root++)
        claim_code(call);
}

static void each_code_and_sequence_has_a_channel_of_its_own(void)
{
    static bool used[CONTEXT_PAGES][FERRY_TAG_MAX + 1];
    for (uint32_t code = 0; code <= CLOSING_CODE; code++) {
        for (uint64_t sequence = 5; sequence < 5 + TAG_PERIOD; sequence++) {
            const channel where = channel_of(code, sequence);
            const unsigned page = where.kind / FERRY_TRAFFIC_KINDS;
            CHECK(where.kind % FERRY_TRAFFIC_KINDS == TRAFFIC_COLLECTIVE && page < CONTEXT_PAGES);
            CHECK(where.tag >= 0 && where.tag <= FERRY_TAG_MAX && !used[page][where.tag]);
            used[page][where.tag] = true;
        }
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(kinds_differ), TEST(counts_and_roots_differ),
                               TEST(each_code_and_sequence_has_a_channel_of_its_own)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
