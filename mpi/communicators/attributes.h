/* Attributes: the values that a program caches on a communicator or a datatype, under its keys. */
#ifndef MPI_COMMUNICATORS_ATTRIBUTES_H
#define MPI_COMMUNICATORS_ATTRIBUTES_H

#include "base/handle.h"

/* An object's list, the newest first. */
typedef struct attribute attribute;

/* How a language keeps a value. The numbers are those of MPICH's Fortran library. */
typedef enum { VALUE_POINTER = 0, VALUE_ADDRESS_INTEGER = 1, VALUE_INTEGER = 3 } value_form;

/* Another language's way of calling a key's functions. */
typedef int copy_proxy(MPI_Copy_function *function, int object, int keyval, void *extra_state,
                       value_form form, void *value, void **copy, int *flag);
typedef int delete_proxy(MPI_Delete_function *function, int object, int keyval, value_form form,
                         void *value, void *extra_state);

/* `kind` is that of the objects that a key is for, and `object` is the handle that has the list. */
int keyval_create(handle_kind kind, MPI_Copy_function *copy, MPI_Delete_function *erase,
                  void *extra_state, int *keyval);
int keyval_free(handle_kind kind, int *keyval);
void keyval_set_proxies(int keyval, copy_proxy *copy, delete_proxy *erase);

int attribute_set(attribute **list, handle_kind kind, int object, int keyval, void *value,
                  value_form form);
/* `place` is the address of a pointer. */
int attribute_get(attribute *const *list, handle_kind kind, int keyval, void *place, int *flag,
                  value_form form);
int attribute_delete(attribute **list, handle_kind kind, int object, int keyval);

/* After an error, `to` has those that were copied until then. */
int attributes_copy(attribute *const *from, int object, attribute **to);
/* It stops at a delete function that fails. */
int attributes_clear(attribute **list, int object);

#endif
