/* Keeps a backlog as a chain of compound requests. Each has the work since the one before it as its
 * steps, and that one as a step too. Only the newest can be open, which nobody waits for yet. */
#include "rma/backlog.h"

#include "base/error.h"
#include "runtime/compound.h"
#include "runtime/wait.h"

/* In a mark's room. */
typedef struct {
    backlog *owner;
    ferry_request *next;
} chain_link;

static chain_link *link_of(ferry_request *mark)
{
    return (chain_link *)(void *)mark->room;
}

static ferry_status open_mark(backlog *self, ferry_comm *comm)
{
    if (self->newest && !self->newest->compound.closed)
        return FERRY_OK;
    ferry_request *const mark = request_create(comm);
    if (!mark)
        return FERRY_ERR_RESOURCE;
    compound_begin(mark);
    mark->compound.only_receives = false;
    *link_of(mark) = (chain_link){.owner = self};
    if (self->newest) {
        link_of(self->newest)->next = mark;
        mark->compound.steps = 1;
    }
    self->newest = mark;
    return FERRY_OK;
}

ferry_status backlog_add(backlog *self, ferry_request *step)
{
    TRY(open_mark(self, step->comm));
    step->parent = self->newest;
    self->newest->compound.steps++;
    return FERRY_OK;
}

void backlog_drop(ferry_request *step)
{
    for (ferry_request *mark = step->parent; mark && --mark->compound.steps == 0;) {
        const chain_link link = *link_of(mark);
        if (!link.next)
            link.owner->newest = NULL;
        if (mark->compound.closed)
            request_complete(mark, mark->comm->world->failure.status);
        else
            request_destroy(mark);
        mark = link.next;
    }
}

ferry_status backlog_add_loan(backlog *self, ferry_request *step)
{
    TRY(backlog_add(self, step));
    self->loans++;
    step->then = backlog_end_loan;
    return FERRY_OK;
}

void backlog_end_loan(ferry_request *step)
{
    link_of(step->parent)->owner->loans--;
    backlog_drop(step);
    request_destroy(step);
}

ferry_status backlog_mark(backlog *self, ferry_comm *comm, ferry_request **mark)
{
    *mark = NULL;
    if (!self->newest)
        return FERRY_OK;
    TRY(open_mark(self, comm));
    *mark = self->newest;
    self->newest->compound.closed = true;
    return FERRY_OK;
}

ferry_status backlog_wait(backlog *self, ferry_comm *comm)
{
    ferry_request *mark = NULL;
    TRY(backlog_mark(self, comm, &mark));
    if (!mark)
        return FERRY_OK;
    const ferry_status status = wait_for(mark);
    request_destroy(mark);
    return status;
}
