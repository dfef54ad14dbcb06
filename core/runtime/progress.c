/* Moves a world's work along. */
#include "runtime/progress.h"

#include "fault/departure.h"
#include "fault/teardown.h"
#include "runtime/failure.h"

static void continue_all(list *ended)
{
    while (!list_is_empty(ended)) {
        ferry_request *const request = CONTAINER_OF(ended->next, ferry_request, link);
        list_remove(&request->link);
        request->then(request);
    }
}

static OUT_OF_LINE void run_callbacks(world *w)
{
    w->callbacks_held = true;
    continue_all(&w->callbacks);
    w->callbacks_held = false;
}

INLINED bool progress(world *w)
{
    bool worked = false;
    if (!has_failed(w))
        LIST_EACH (instance, each, &w->instances, link)
            worked |= instance_progress(each);
    if (UNLIKELY(!list_is_empty(&w->ready))) {
        continue_all(&w->ready);
        worked = true;
    }
    if (UNLIKELY(w->flow_due))
        flow_progress(w);
    if (UNLIKELY(w->losses))
        departure_confirm_losses(w);
    if (has_failed(w) && !w->settled) {
        teardown_settle(w);
        continue_all(&w->ready);
        worked = true;
    }
    if (UNLIKELY(!list_is_empty(&w->callbacks)) && !w->callbacks_held) {
        run_callbacks(w);
        worked = true;
    }
    if (worked)
        lock_wake(&w->lock);
    return worked;
}
