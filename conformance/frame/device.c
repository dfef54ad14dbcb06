/* The suite's memory on a device, through the library that its vendor gives to `ferry check`. */
#include "frame/frame.h"

#include <ferry/plugin.h>

#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static const ferry_device_memory *device;

/* The context is the world. */
static _Thread_local void *stream;
static _Thread_local bool is_open;

static ferry_status attach(ferry_comm *world, ferry_comm **comm, void **context)
{
    *context = world;
    is_open = is_open || device->open(ferry_local_rank(world, ferry_rank(world)), &stream);
    if (is_open)
        return ferry_comm_on_device(world, stream, comm);
    ferry_abort(world, "--memory: its open() finds no device");
    return ferry_comm_status(world, NULL);
}

/* Staged calls move only while this rank is inside Ferry. */
static bool synchronize(void *world)
{
    ferry_status status;
    while ((status = device->test(stream)) == FERRY_AGAIN) {
        ferry_comm_status(world, NULL);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    if (ferry_comm_status(world, NULL) == FERRY_OK)
        return status == FERRY_OK;
    fprintf(stderr, "the world has failed: %s\n", ferry_last_error());
    return false;
}

static void detach(ferry_comm *comm, void *world)
{
    synchronize(world);
    ferry_comm_free(comm);
}

static void *allocate(void *world, size_t bytes)
{
    (void)world;
    return device->allocate(bytes);
}

static void release(void *world, void *memory)
{
    (void)world;
    device->release(memory);
}

static bool upload(void *world, void *to, const void *from, size_t bytes)
{
    (void)world;
    return device->upload(to, from, bytes);
}

static bool download(void *world, void *to, const void *from, size_t bytes)
{
    (void)world;
    return device->download(to, from, bytes);
}

const suite_memory *device_memory_load(const char *path)
{
    static const suite_memory memory = {attach, detach,   allocate,   release,
                                        upload, download, synchronize};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    device = library ? dlsym(library, "ferry_memory") : NULL;
    if (!device)
        fprintf(stderr, "--memory: %s\n", dlerror());
    else if (!device->open || !device->allocate || !device->release || !device->upload ||
             !device->download || !device->test)
        fprintf(stderr, "--memory: the ferry_memory of %s needs all its functions\n", path);
    else
        return &memory;
    return NULL;
}
