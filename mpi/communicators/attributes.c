/* Keys and lists of attributes. The program's functions run under no lock, and may change a list.
 */
#include "communicators/attributes.h"

#include "base/entry.h"
#include "base/process.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    handle_kind kind;
    int handle;
    int holders; /* the program until it frees the key, and each attribute */
    bool is_freed;
    MPI_Copy_function *copy;
    MPI_Delete_function *erase;
    void *extra_state;
    copy_proxy *copy_by;
    delete_proxy *delete_by;
} key;

struct attribute {
    attribute *next;
    key *key;
    value_form form;
    void *value;
    int integer; /* the value again, for C to point at */
};

int MPIR_Dup_fn(int object, int keyval, void *extra_state, void *in, void *out, int *flag)
{
    (void)object, (void)keyval, (void)extra_state;
    *(void **)out = in;
    *flag = true;
    return MPI_SUCCESS;
}

/* ---- Keys ----------------------------------------------------------------------------------- */

static int find_key(handle_kind kind, int keyval, key **found)
{
    *found = handle_find(HANDLE_KEYVAL, keyval);
    TRY(handle_check(*found, HANDLE_KEYVAL, keyval, MPI_ERR_KEYVAL));
    return REQUIRE((*found)->kind == kind, MPI_ERR_KEYVAL, "the key is for another kind of object");
}

static void add_holders(key *held, int more)
{
    objects_lock();
    if ((held->holders += more) == 0)
        free(handle_free(held->handle));
    objects_unlock();
}

int keyval_create(handle_kind kind, MPI_Copy_function *copy, MPI_Delete_function *erase,
                  void *extra_state, int *keyval)
{
    TRY(GIVEN(keyval));
    const key made = {kind, .holders = 1, .copy = copy, .erase = erase, extra_state};
    TRY(handle_create_copy(HANDLE_KEYVAL, &made, sizeof made, keyval));
    ((key *)handle_find(HANDLE_KEYVAL, *keyval))->handle = *keyval;
    return MPI_SUCCESS;
}

int keyval_free(handle_kind kind, int *keyval)
{
    key *found = NULL;
    TRY(GIVEN(keyval));
    TRY(find_key(kind, *keyval, &found));
    TRY(REQUIRE(!found->is_freed, MPI_ERR_KEYVAL, "the key was freed already"));
    found->is_freed = true;
    add_holders(found, -1);
    *keyval = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

void keyval_set_proxies(int keyval, copy_proxy *copy, delete_proxy *erase)
{
    key *const found = handle_find(HANDLE_KEYVAL, keyval);
    if (found) {
        found->copy_by = copy;
        found->delete_by = erase;
    }
}

/* ---- Lists ---------------------------------------------------------------------------------- */

static attribute *make(key *its_key, void *value, value_form form)
{
    attribute *const made = malloc(sizeof *made);
    if (made) {
        *made = (attribute){NULL, its_key, form, value, (int)(intptr_t)value};
        add_holders(its_key, 1);
    }
    return made;
}

static void destroy(attribute *unlinked)
{
    add_holders(unlinked->key, -1);
    free(unlinked);
}

static void push(attribute **list, attribute *newest)
{
    objects_lock();
    newest->next = *list;
    *list = newest;
    objects_unlock();
}

/* The link that leads to the key's attribute, or else the last one. With no key, the first. */
static attribute **link_to(attribute *const *list, const key *wanted)
{
    while (wanted && *list && (*list)->key != wanted)
        list = &(*list)->next;
    return (attribute **)list;
}

/* The attribute stays if its delete function fails. */
static int remove_one(attribute **list, int object, const key *wanted)
{
    objects_lock();
    attribute **const link = link_to(list, wanted);
    attribute *const old = *link;
    if (old)
        *link = old->next;
    objects_unlock();
    if (!old)
        return MPI_SUCCESS;
    const key *const its = old->key;
    int code = MPI_SUCCESS;
    if (its->erase && its->delete_by)
        code = its->delete_by(its->erase, object, its->handle, old->form, old->value,
                              its->extra_state);
    else if (its->erase)
        code = its->erase(object, its->handle, old->value, its->extra_state);
    if (code == MPI_SUCCESS)
        destroy(old);
    else
        push(list, old);
    return check_callback(code, "delete");
}

int attribute_set(attribute **list, handle_kind kind, int object, int keyval, void *value,
                  value_form form)
{
    key *found = NULL;
    TRY(find_key(kind, keyval, &found));
    attribute *const made = make(found, value, form);
    TRY(check_memory(made));
    const int code = remove_one(list, object, found);
    if (code == MPI_SUCCESS)
        push(list, made);
    else
        destroy(made);
    return code;
}

int attribute_get(attribute *const *list, handle_kind kind, int keyval, void *place, int *flag,
                  value_form form)
{
    key *found = NULL;
    TRY(find_key(kind, keyval, &found));
    TRY(REQUIRE(place, MPI_ERR_ARG, "`attribute_val` is NULL"));
    TRY(GIVEN(flag));
    objects_lock();
    attribute *const its = *link_to(list, found);
    *flag = its != NULL;
    if (its) {
        /* C sees an integer of Fortran's through a pointer. */
        void *const value = form != VALUE_POINTER || its->form == VALUE_POINTER ? its->value
                            : its->form == VALUE_INTEGER ? (void *)&its->integer
                                                         : (void *)&its->value;
        memcpy(place, (const void *)&value, sizeof value);
    }
    objects_unlock();
    return MPI_SUCCESS;
}

int attribute_delete(attribute **list, handle_kind kind, int object, int keyval)
{
    key *found = NULL;
    TRY(find_key(kind, keyval, &found));
    return remove_one(list, object, found);
}

int attributes_clear(attribute **list, int object)
{
    while (*list)
        TRY(remove_one(list, object, NULL));
    return MPI_SUCCESS;
}

/* Turns an attribute into its copy, if its key's function wants one. */
static int run_copy(attribute *each, int object, int *wanted)
{
    const key *const its = each->key;
    void *copy = NULL;
    int code = MPI_SUCCESS;
    if (its->copy && its->copy_by)
        code = its->copy_by(its->copy, object, its->handle, its->extra_state, each->form,
                            each->value, &copy, wanted);
    else if (its->copy)
        code = its->copy(object, its->handle, its->extra_state, each->value, (void *)&copy, wanted);
    each->value = copy;
    each->integer = (int)(intptr_t)copy;
    return check_callback(code, "copy");
}

int attributes_copy(attribute *const *from, int object, attribute **to)
{
    attribute *oldest = NULL;
    int code = MPI_SUCCESS;
    objects_lock();
    for (const attribute *each = *from; each && code == MPI_SUCCESS; each = each->next) {
        attribute *const made = make(each->key, each->value, each->form);
        code = check_memory(made);
        if (made)
            push(&oldest, made);
    }
    objects_unlock();
    for (attribute *next = NULL; oldest; oldest = next) {
        next = oldest->next;
        int wanted = false;
        if (code == MPI_SUCCESS)
            code = run_copy(oldest, object, &wanted);
        if (code == MPI_SUCCESS && wanted)
            push(to, oldest);
        else
            destroy(oldest);
    }
    return code;
}
