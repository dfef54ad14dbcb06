/* Keeps to the fastest route, and now and then tries each of the others again. */
#include "autotune.h"

/* A trial is two calls. With this many others for each call's worth of time that a route loses,
 * its trials cost 1%. The first come sooner, since their times include page faults. */
enum { CALLS_A_LOSS = 200, CALLS_MIN = 16, DOUBLINGS = 8 };

static unsigned class_of(size_t bytes)
{
    unsigned length_class = 0;
    while (length_class < LENGTH_CLASSES - 1 && bytes >= 4 * AUTOTUNED_FROM << 2 * length_class)
        length_class++;
    return length_class;
}

static float time_of(const route_record *record)
{
    return record->times[0] < record->times[1] ? record->times[0] : record->times[1];
}

route autotune_choose(const autotuner *self, size_t bytes, route_set open)
{
    route best = (route)__builtin_ctz(open);
    if (bytes < AUTOTUNED_FROM)
        return best;
    const route_record *const records = self->records[class_of(bytes)];
    for (route way = 0; way < ROUTES; way++)
        if (open & ONLY(way) && time_of(&records[way]) < time_of(&records[best]))
            best = way;
    return best;
}

static void pass_over(route_record *record, float best)
{
    const float loss = time_of(record) / best - 1;
    const unsigned waited = ++record->waited;
    if (waited < CALLS_MIN ||
        (waited < (unsigned)CALLS_MIN << record->trials && (float)waited < CALLS_A_LOSS * loss))
        return;
    *record = (route_record){.trials = (uint16_t)smaller(record->trials + 1U, DOUBLINGS)};
}

/* A direct copy leaves work to the program, for which its time is charged by this factor. That work
 * weighs less beside the kernel's slow copy. What has gone past the cache must also be fetched. */
static float aftermath_of(const sample *call)
{
    if (call->taken & STAGED)
        return 1;
    const bool by_pointer = call->open & ONLY(DIRECT | NONTEMPORAL);
    const float rewriting = (float)call->rewriting / (by_pointer ? 1 : 4);
    return (1 + rewriting) * (call->taken & NONTEMPORAL ? 1.3F : 1);
}

void autotune_record(const sample *call, int64_t nanoseconds)
{
    route_record *const records = call->of->records[class_of(call->bytes)];
    route_record *const taken = &records[call->taken];
    taken->times[1] = taken->times[0];
    taken->times[0] = aftermath_of(call) * (float)(nanoseconds + 1) / (float)call->bytes;
    taken->waited = 0;

    const route best = autotune_choose(call->of, call->bytes, call->open);
    for (route way = 0; way < ROUTES && time_of(&records[best]) > 0; way++)
        if (call->open & ONLY(way) && way != best)
            pass_over(&records[way], time_of(&records[best]));
}
