/* The process's list of device communicators, and their last step. */
#include "retire.h"

#include "direct.h"
#include "windows.h"

#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device *devices;

void retire_enlist(device *self)
{
    pthread_mutex_lock(&lock);
    self->next = devices;
    devices = self;
    pthread_mutex_unlock(&lock);
}

int retire_largest_crowd(CUcontext context)
{
    int largest = 0;
    pthread_mutex_lock(&lock);
    for (const device *each = devices; each; each = each->next)
        if (each->context == context && !each->retired && each->crowd > largest)
            largest = each->crowd;
    pthread_mutex_unlock(&lock);
    return largest;
}

/* With the lock held: takes out `only`, or with NULL all that are retired in the context. */
static device *take(CUcontext context, const device *only)
{
    device *taken = NULL;
    for (device **link = &devices; *link;) {
        device *const each = *link;
        if (only ? each == only : each->context == context && each->retired) {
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

void retire(device *self, bool shared)
{
    pthread_mutex_lock(&lock);
    self->retired = true;
    bool last = true;
    for (const device *each = devices; each; each = each->next)
        last &= each->context != self->context || each->retired;
    device *const taken = last || !shared ? take(self->context, last ? NULL : self) : NULL;
    pthread_mutex_unlock(&lock);
    free_all(taken);
}

void retire_sweep(CUcontext context)
{
    pthread_mutex_lock(&lock);
    device *const taken = take(context, NULL);
    pthread_mutex_unlock(&lock);
    free_all(taken);
}
