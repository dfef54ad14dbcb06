/* Records a world's one sticky failure. */
#include "runtime/failure.h"

#include "base/error.h"
#include "base/text.h"

void failure_adopt(world *w, const ferry_failure *failure)
{
    if (has_failed(w))
        return;
    w->failure = *failure;
    w->failure.text[sizeof w->failure.text - 1] = '\0';
    if (failure->status <= FERRY_AGAIN || failure->status == FERRY_ERR_TRUNCATED)
        w->failure.status = FERRY_ERR_TRANSPORT; /* those three never stand for a failed world */
    lock_wake(&w->lock);
}

ferry_status failure_raise(world *w, ferry_status status, int rank, const char *format, ...)
{
    ferry_failure failure = {.status = status, .rank = rank};
    text sentence = text_in(failure.text, sizeof failure.text);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&sentence, format, arguments);
    va_end(arguments);
    failure_adopt(w, &failure);
    return failure_report(w);
}

ferry_status failure_report(const world *w)
{
    return error_set(w->failure.status, "%s", w->failure.text);
}
