/* Info objects: lists of keys with values, in the order of their making. */
#include "environment/info.h"

#include "base/entry.h"
#include "base/handle.h"
#include "base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct pair {
    struct pair *next;
    char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1];
} pair;

typedef struct {
    pair *first;
} pairs;

static int find(MPI_Info handle, pairs **found)
{
    static pairs environment;
    *found = handle == MPI_INFO_ENV ? &environment : handle_find(HANDLE_INFO, handle);
    return handle_check(*found, HANDLE_INFO, handle, MPI_ERR_INFO);
}

int info_check(MPI_Info handle)
{
    pairs *found = NULL;
    return handle == MPI_INFO_NULL ? MPI_SUCCESS : find(handle, &found);
}

int info_create(MPI_Info *info)
{
    TRY(GIVEN(info));
    return handle_create(HANDLE_INFO, calloc(1, sizeof(pairs)), info);
}

static int find_for_key(MPI_Info handle, const char *key, pairs **found)
{
    TRY(find(handle, found));
    return REQUIRE(key && *key && strlen(key) <= MPI_MAX_INFO_KEY, MPI_ERR_INFO_KEY,
                   "a key must have 1 to %d characters", MPI_MAX_INFO_KEY);
}

/* The link that leads to the key's pair, or else the last one. */
static pair **link_to(pairs *all, const char *key)
{
    pair **link = &all->first;
    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    return link;
}

static int set(pairs *all, const char *key, const char *value)
{
    objects_lock();
    pair **const link = link_to(all, key);
    pair *const its = *link ? *link : calloc(1, sizeof *its);
    if (its) {
        (void)snprintf(its->key, sizeof its->key, "%s", key);
        (void)snprintf(its->value, sizeof its->value, "%s", value);
        *link = its;
    }
    objects_unlock();
    return check_memory(its);
}

/* If the key is there, it gives the value's length and as much of it as fits in `room` bytes. */
static int get(MPI_Info handle, const char *key, char *value, long room, int *length, int *flag)
{
    pairs *all = NULL;
    TRY(find_for_key(handle, key, &all));
    TRY(check_array(value, room, "value"));
    TRY(GIVEN(length));
    TRY(GIVEN(flag));
    objects_lock();
    const pair *const its = *link_to(all, key);
    *flag = its != NULL;
    if (its)
        *length = snprintf(value, (size_t)room, "%s", its->value);
    objects_unlock();
    return MPI_SUCCESS;
}

static void destroy(MPI_Info *info)
{
    pairs *const all = handle_free(*info);
    for (pair *next = NULL; all->first; all->first = next) {
        next = all->first->next;
        free(all->first);
    }
    free(all);
    *info = MPI_INFO_NULL;
}

ENTRY(Info_create, MPI_Info *info)
{
    return END(info_create(info));
}

ENTRY(Info_dup, MPI_Info info, MPI_Info *newinfo)
{
    pairs *all = NULL;
    NEED(find(info, &all));
    NEED(info_create(newinfo));
    int code = MPI_SUCCESS;
    objects_lock();
    for (const pair *each = all->first; each && code == MPI_SUCCESS; each = each->next)
        code = set(handle_find(HANDLE_INFO, *newinfo), each->key, each->value);
    objects_unlock();
    if (code != MPI_SUCCESS)
        destroy(newinfo);
    return END(code);
}

ENTRY(Info_free, MPI_Info *info)
{
    pairs *all = NULL;
    NEED(GIVEN(info));
    NEED(find(*info, &all));
    NEED(REQUIRE(*info != MPI_INFO_ENV, MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed"));
    destroy(info);
    return MPI_SUCCESS;
}

ENTRY(Info_set, MPI_Info info, const char *key, const char *value)
{
    pairs *all = NULL;
    NEED(find_for_key(info, key, &all));
    NEED(REQUIRE(value && strlen(value) <= MPI_MAX_INFO_VAL, MPI_ERR_INFO_VALUE,
                 "a value must have 0 to %d characters", MPI_MAX_INFO_VAL));
    return END(set(all, key, value));
}

ENTRY(Info_delete, MPI_Info info, const char *key)
{
    pairs *all = NULL;
    NEED(find_for_key(info, key, &all));
    objects_lock();
    pair **const link = link_to(all, key);
    pair *const its = *link;
    if (its)
        *link = its->next;
    objects_unlock();
    NEED(REQUIRE(its, MPI_ERR_INFO_NOKEY, "the info object has no key \"%s\"", key));
    free(its);
    return MPI_SUCCESS;
}

ENTRY(Info_get, MPI_Info info, const char *key, int valuelen, char *value, int *flag)
{
    NEED(check_array(value, valuelen, "value"));
    return END(get(info, key, value, valuelen + 1L, &valuelen, flag));
}

ENTRY(Info_get_string, MPI_Info info, const char *key, int *buflen, char *value, int *flag)
{
    NEED(GIVEN(buflen));
    NEED(get(info, key, value, *buflen, buflen, flag));
    *buflen += *flag; /* with the final zero */
    return MPI_SUCCESS;
}

ENTRY(Info_get_valuelen, MPI_Info info, const char *key, int *valuelen, int *flag)
{
    return END(get(info, key, NULL, 0, valuelen, flag));
}

/* Returns how many keys there are, and copies the nth if it is among them. */
static int count_keys(const pairs *all, int n, char *key)
{
    int count = 0;
    objects_lock();
    for (const pair *each = all->first; each; each = each->next)
        if (count++ == n)
            memcpy(key, each->key, strlen(each->key) + 1);
    objects_unlock();
    return count;
}

ENTRY(Info_get_nkeys, MPI_Info info, int *nkeys)
{
    pairs *all = NULL;
    NEED(find(info, &all));
    return END(GIVE(nkeys, count_keys(all, -1, NULL)));
}

ENTRY(Info_get_nthkey, MPI_Info info, int n, char *key)
{
    pairs *all = NULL;
    NEED(find(info, &all));
    NEED(GIVEN(key));
    const int count = count_keys(all, n, key);
    return END(REQUIRE(n >= 0 && n < count, MPI_ERR_ARG, "there is no key %d among %d", n, count));
}
