/* Attributes, names, info objects, and the program's own error handlers and codes. */
#include "transcript.h"

#include <string.h>

static int values[4], deleted;

static int copy_next(MPI_Comm comm, int keyval, void *extra, void *in, void *out, int *flag)
{
    (void)comm, (void)keyval;
    *(int **)out = (int *)in + 1;
    *flag = extra == values;
    return MPI_SUCCESS;
}

static int note_deletion(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm, (void)keyval, (void)extra;
    deleted = 10 * deleted + (int)((int *)value - values);
    return MPI_SUCCESS;
}

static int index_on(MPI_Comm comm, int keyval)
{
    int *value = NULL, found = 0;
    MPI_Comm_get_attr(comm, keyval, (void *)&value, &found);
    return found ? (int)(value - values) : -1;
}

static void attributes(void)
{
    MPI_Comm first, second;
    MPI_Datatype type, copy;
    int copied, dropped, found = 0, *value = NULL;
    MPI_Comm_create_keyval(copy_next, note_deletion, &copied, values);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    MPI_Comm_set_attr(first, copied, &values[1]);
    MPI_Comm_set_attr(first, copied, &values[2]);
    MPI_Comm_set_attr(first, dropped, &values[0]);
    MPI_Comm_dup(first, &second);
    EXPECT(index_on(second, copied), 3);
    EXPECT(index_on(second, dropped), -1);
    MPI_Comm_delete_attr(first, copied);
    EXPECT(index_on(first, copied), -1);
    MPI_Comm_free_keyval(&copied); /* its attributes keep it */
    MPI_Comm_free_keyval(&dropped);
    MPI_Comm_free(&second);
    MPI_Comm_free(&first);
    EXPECT(deleted, 123);

    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &copied, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, copied, values);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_attr(copy, copied, (void *)&value, &found);
    EXPECT(found && value == values, 1);
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
    MPI_Type_free_keyval(&copied);
}

static void names_and_info(void)
{
    char text[MPI_MAX_INFO_KEY + MPI_MAX_OBJECT_NAME];
    int length = 0, found = 0;
    MPI_Info info, copy;
    MPI_Comm_get_name(MPI_COMM_WORLD, text, &length);
    note("the world is %s", text);
    MPI_Type_get_name(MPI_DOUBLE_INT, text, &length);
    note("the pair is %s", text);
    MPI_Comm_set_name(MPI_COMM_SELF, "alone");
    MPI_Comm_get_name(MPI_COMM_SELF, text, &length);
    EXPECT(length == 5 && strcmp(text, "alone") == 0, 1);

    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "1");
    MPI_Info_set(info, "second", "old");
    MPI_Info_set(info, "second", "longer");
    MPI_Info_dup(info, &copy);
    MPI_Info_free(&info);
    MPI_Info_delete(copy, "first");
    MPI_Info_get_nkeys(copy, &length);
    MPI_Info_get_nthkey(copy, 0, text);
    EXPECT(length == 1 && strcmp(text, "second") == 0, 1);
    MPI_Info_get_valuelen(copy, "second", &length, &found);
    MPI_Info_get(copy, "second", length, text, &found);
    EXPECT(found && strcmp(text, "longer") == 0, 1);
    MPI_Info_get(copy, "first", length, text, &found);
    EXPECT(found, 0);
    MPI_Info_free(&copy);
}

static MPI_Comm raised_on;
static int raised;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    raised_on = *comm;
    MPI_Error_class(*code, &raised);
}

static void own_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm parent, child;
    char text[MPI_MAX_ERROR_STRING];
    int class = 0, code = 0, length = 0;
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(parent, &child);
    MPI_Comm_free(&parent);
    EXPECT(MPI_Send(NULL, 0, MPI_INT, size, 0, child) != MPI_SUCCESS, 1);
    EXPECT(raised_on == child && raised == MPI_ERR_RANK, 1);

    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of coffee");
    MPI_Comm_call_errhandler(child, code);
    MPI_Error_string(code, text, &length);
    EXPECT(raised == class && strcmp(text, "out of coffee") == 0, 1);
    MPI_Comm_free(&child);
}

void test_caching(void)
{
    attributes();
    names_and_info();
    own_errors();
}
