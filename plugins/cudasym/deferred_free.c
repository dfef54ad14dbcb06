/* Frees what communicators hold on the GPU, at a time when that cannot hang.
 *
 * Freeing may wait for every kernel of the context. Where ranks are threads in one context, one of
 * those may be a peer's, waiting for a call that this rank has yet to make. There a freed
 * communicator keeps its memory until another is made, or the context's last is freed. */
#include "windows.h"

#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device *devices;

void deferred_free_track(device *self)
{
    pthread_mutex_lock(&lock);
    self->next = devices;
    devices = self;
    pthread_mutex_unlock(&lock);
}

int context_gpu_sharers(CUcontext context)
{
    int largest = 0;
    pthread_mutex_lock(&lock);
    for (const device *each = devices; each; each = each->next)
        if (each->context == context && !each->freed && each->gpu_sharers > largest)
            largest = each->gpu_sharers;
    pthread_mutex_unlock(&lock);
    return largest;
}

void context_spread_pacing(CUcontext context, bool pace)
{
    pthread_mutex_lock(&lock);
    for (const device *each = devices; each; each = each->next)
        pace |= each->context == context && !each->freed && each->paced;
    for (device *each = devices; each && pace; each = each->next)
        if (each->context == context)
            each->paced = true;
    pthread_mutex_unlock(&lock);
}

/* With the lock held: takes out `only`, or with NULL all that are freed in the context. */
static device *take(CUcontext context, const device *only)
{
    device *taken = NULL;
    for (device **link = &devices; *link;) {
        device *const each = *link;
        if (only ? each == only : each->context == context && each->freed) {
            *link = each->next;
            each->next = taken;
            taken = each;
        } else {
            link = &each->next;
        }
    }
    return taken;
}

static void free_all(device *taken)
{
    while (taken) {
        device *const self = taken;
        taken = self->next;
        WITHIN(self->context);
        windows_release_all(self);
        direct_close(self);
        bounce_close(&self->copier);
        order_close(&self->order);
        free(self);
    }
}

void deferred_free(device *self, bool shared)
{
    pthread_mutex_lock(&lock);
    self->freed = true;
    bool last = true;
    for (const device *each = devices; each; each = each->next)
        last &= each->context != self->context || each->freed;
    device *const taken = last || !shared ? take(self->context, last ? NULL : self) : NULL;
    pthread_mutex_unlock(&lock);
    free_all(taken);
}

void deferred_free_flush(CUcontext context)
{
    pthread_mutex_lock(&lock);
    device *const taken = take(context, NULL);
    pthread_mutex_unlock(&lock);
    free_all(taken);
}
