/* Describes windows, and keeps their names, attributes and error handlers. */
#include "rma/window.h"

#include "environment/errhandler.h"
#include "environment/info.h"

#include <stdio.h>
#include <string.h>

ENTRY(Win_get_group, MPI_Win win, MPI_Group *group)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, group_create(communicator_local_group(window->comm), group));
}

/* ---- Names and hints ------------------------------------------------------------------------ */

ENTRY(Win_set_name, MPI_Win win, const char *win_name)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    NEED_WIN(win, GIVEN(win_name));
    (void)snprintf(window->comm->name, sizeof window->comm->name, "%s", win_name);
    return MPI_SUCCESS;
}

ENTRY(Win_get_name, MPI_Win win, char *win_name, int *resultlen)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, give_text(window->comm->name, win_name, MPI_MAX_OBJECT_NAME, resultlen));
}

ENTRY(Win_set_info, MPI_Win win, MPI_Info info)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, info_check(info));
}

ENTRY(Win_get_info, MPI_Win win, MPI_Info *info_used)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, info_create(info_used));
}

/* ---- Attributes ----------------------------------------------------------------------------- */

/* Whether the key is predefined. C gets the numbers through pointers, and Fortran as they are. */
static bool find_predefined(const rma_window *window, int keyval, bool by_pointer, intptr_t *value)
{
    static int model = MPI_WIN_UNIFIED;
    switch (keyval) {
    case MPI_WIN_BASE:
        *value = (intptr_t)window->base;
        return true;
    case MPI_WIN_SIZE:
        *value = by_pointer ? (intptr_t)&window->size : window->size;
        return true;
    case MPI_WIN_DISP_UNIT:
        *value = by_pointer ? (intptr_t)&window->unit : window->unit;
        return true;
    case MPI_WIN_CREATE_FLAVOR:
        *value = by_pointer ? (intptr_t)&window->flavor : window->flavor;
        return true;
    case MPI_WIN_MODEL:
        *value = by_pointer ? (intptr_t)&model : model;
        return true;
    default:
        return false;
    }
}

int window_get_attribute(MPI_Win win, int keyval, void *place, int *flag, value_form form)
{
    rma_window *window = NULL;
    intptr_t value = 0;
    TRY(window_find(win, &window));
    if (!find_predefined(window, keyval, form == VALUE_POINTER, &value) &&
        !find_predefined(window, ABI_C_KEYVAL(keyval), false, &value))
        return attribute_get(&window->comm->attributes, HANDLE_WIN, keyval, place, flag, form);
    TRY(REQUIRE(place, MPI_ERR_ARG, "`attribute_val` is NULL"));
    memcpy(place, &value, sizeof value);
    return GIVE(flag, true);
}

int window_set_attribute(MPI_Win win, int keyval, void *value, value_form form)
{
    rma_window *window = NULL;
    TRY(window_find(win, &window));
    TRY(REQUIRE(!find_predefined(window, keyval, false, &(intptr_t){0}), MPI_ERR_KEYVAL,
                "that attribute is predefined"));
    return attribute_set(&window->comm->attributes, HANDLE_WIN, win, keyval, value, form);
}

ENTRY(Win_create_keyval, MPI_Win_copy_attr_function *copy_fn,
      MPI_Win_delete_attr_function *delete_fn, int *keyval, void *extra_state)
{
    return END(keyval_create(HANDLE_WIN, copy_fn, delete_fn, extra_state, keyval));
}

ENTRY(Win_free_keyval, int *keyval)
{
    return END(keyval_free(HANDLE_WIN, keyval));
}

ENTRY(Win_set_attr, MPI_Win win, int keyval, void *attribute_val)
{
    return END_WIN(win, window_set_attribute(win, keyval, attribute_val, VALUE_POINTER));
}

ENTRY(Win_get_attr, MPI_Win win, int keyval, void *attribute_val, int *flag)
{
    return END_WIN(win, window_get_attribute(win, keyval, attribute_val, flag, VALUE_POINTER));
}

ENTRY(Win_delete_attr, MPI_Win win, int keyval)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, attribute_delete(&window->comm->attributes, HANDLE_WIN, win, keyval));
}

/* ---- Error handlers ------------------------------------------------------------------------- */

ENTRY(Win_create_errhandler, MPI_Win_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return END(errhandler_create(HANDLE_WIN, function, errhandler));
}

ENTRY(Win_set_errhandler, MPI_Win win, MPI_Errhandler errhandler)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, errhandler_set(window->comm, HANDLE_WIN, errhandler));
}

ENTRY(Win_get_errhandler, MPI_Win win, MPI_Errhandler *errhandler)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    return END_WIN(win, errhandler_get(window->comm, errhandler));
}

ENTRY(Win_call_errhandler, MPI_Win win, int errorcode)
{
    rma_window *window = NULL;
    NEED(window_find(win, &window));
    errhandler_call(window->comm, CALL, errorcode);
    return MPI_SUCCESS;
}
