/* Writes timelines in the Trace Event format, which Perfetto opens. A rank is a process, whose
 * threads are lanes for the calls that run at once. */
#include "trace/timeline.h"

/* Perfetto drops calls that overlap in a lane. So past this many at once, the rest are written as
 * asynchronous events, which it lays out itself. */
enum { LANES = 16 };

typedef struct {
    FILE *to;
    int64_t origin;
    int process;
    json_int_t asynchronous; /* counts such calls */
    const char *separator;
    bool good;
} writer;

static double microseconds(int64_t nanoseconds)
{
    return (double)nanoseconds / 1e3;
}

/* It takes the event over. One at a time, so that memory does not grow with the file. */
static void put(writer *out, json_t *event)
{
    out->good = out->good && event && fputs(out->separator, out->to) >= 0 &&
                json_dumpf(event, out->to, JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0;
    out->separator = ",\n";
    json_decref(event);
}

static json_t *details_of(const call *made)
{
    const char *const status = !made->ended ? "never ended" : made->status;
    if (is_collective(made))
        return json_pack("{s:s s:I s:I s:s* s:s*}", "comm", made->comm, "sequence",
                         (json_int_t)made->sequence, "bytes", (json_int_t)made->bytes, "op",
                         made->op, "status", status);
    return json_pack("{s:s s:i s:i s:I s:s*}", "comm", made->comm, "peer", made->peer, "tag",
                     made->tag, "bytes", (json_int_t)made->bytes, "status", status);
}

static void put_in_lane(writer *out, const call *made, int lane)
{
    put(out, json_pack("{s:s s:s s:i s:i s:f s:f s:o}", "ph", "X", "name", made->name, "pid",
                       out->process, "tid", lane + 1, "ts", microseconds(made->begin - out->origin),
                       "dur", microseconds(made->end - made->begin), "args", details_of(made)));
}

static void put_asynchronous(writer *out, const call *made)
{
    const json_int_t id = ++out->asynchronous;
    for (int ends = 0; ends < 2; ends++)
        put(out,
            json_pack("{s:s s:s s:s s:i s:i s:{s:I} s:f s:o*}", "ph", ends ? "e" : "b", "cat",
                      "ferry", "name", made->name, "pid", out->process, "tid", 1, "id2", "local",
                      id, "ts", microseconds((ends ? made->end : made->begin) - out->origin),
                      "args", ends ? NULL : details_of(made)));
}

static void put_calls(writer *out, const timeline *rank)
{
    int64_t busy_until[LANES] = {0};
    for (size_t i = 0; i < rank->call_count; i++) {
        const call *const made = &rank->calls[i];
        int lane = 0;
        while (lane < LANES && busy_until[lane] > made->begin)
            lane++;
        if (lane == LANES) {
            put_asynchronous(out, made);
        } else {
            busy_until[lane] = made->end;
            put_in_lane(out, made, lane);
        }
    }
}

static void put_rank(writer *out, const timeline *rank, bool names_world)
{
    out->process++;
    put(out, json_pack("{s:s s:s s:i s:{s:o}}", "ph", "M", "name", "process_name", "pid",
                       out->process, "args", "name",
                       json_sprintf("%s%srank %d on %s", names_world ? rank->world : "",
                                    names_world ? " " : "", rank->rank, rank->host_name)));
    put_calls(out, rank);
    if (rank->failure)
        put(out, json_pack("{s:s s:s s:s s:i s:i s:f s:{s:s}}", "ph", "i", "s", "p", "name",
                           "failure", "pid", out->process, "tid", 1, "ts",
                           microseconds(rank->failure_time - out->origin), "args", "text",
                           rank->failure));
}

bool perfetto_write(FILE *to, const world *worlds, size_t count)
{
    writer out = {.to = to, .origin = INT64_MAX, .separator = "\n"};
    for (const world *each = worlds; each < worlds + count; each++)
        for (size_t i = 0; i < each->count; i++)
            if (each->timelines[i].first < out.origin)
                out.origin = each->timelines[i].first;

    out.good = fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", to) >= 0;
    for (const world *each = worlds; each < worlds + count; each++)
        for (size_t i = 0; i < each->count; i++)
            put_rank(&out, &each->timelines[i], count > 1);
    return out.good && fputs("\n]}\n", to) >= 0;
}
