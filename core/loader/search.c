/* Finds plugins' files. The current directory is searched only where a setting names it. */
#include "loader/loader.h"

#include "base/error.h"
#include "base/text.h"
#include "settings/spelling.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "libferry-"
#define SUFFIX ".so"

typedef struct {
    span rest; /* of plugin_path */
    const char *library_folder;
    char folder[PATH_MAX];
} walk;

static void walk_start(walk *over, const settings *all)
{
    over->rest = span_of(settings_core(all)->values[SETTING_PLUGIN_PATH].text);
    over->library_folder = settings_library_folder();
}

static bool walk_next(walk *over)
{
    text folder = text_in(over->folder, sizeof over->folder);
    span listed;
    if (span_next(&over->rest, ":", &listed)) {
        text_add(&folder, "%.*s", SPAN(listed));
    } else if (over->library_folder) {
        text_add(&folder, "%s/ferry", over->library_folder);
        over->library_folder = NULL;
    }
    return folder.length > 0;
}

static bool is_in(const char *folder, span name, char path[PATH_MAX])
{
    const int length = snprintf(path, PATH_MAX, "%s/" PREFIX "%.*s" SUFFIX, folder, SPAN(name));
    return length < PATH_MAX && access(path, F_OK) == 0;
}

static ferry_status add_name(const char *name, void *arg)
{
    text *names = arg;
    text_add(names, "%s%s", names->length > 0 ? ", " : "", name);
    return FERRY_OK;
}

ferry_status search_find(const settings *all, const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/')) {
        if (access(name, F_OK) != 0)
            return error_system(FERRY_ERR_PLUGIN, "it was not found");
        (void)snprintf(path, PATH_MAX, "%s", name);
        return FERRY_OK;
    }
    if (fnmatch("*" SUFFIX, name, 0) == 0)
        return error_set(FERRY_ERR_PLUGIN,
                         "it was not found: give the NAME of " PREFIX "NAME" SUFFIX
                         ", or a path with a slash, such as ./%s",
                         name);

    char folder_bytes[512], name_bytes[200];
    text folders = text_in(folder_bytes, sizeof folder_bytes);
    text names = text_in(name_bytes, sizeof name_bytes);
    walk over;
    for (walk_start(&over, all); walk_next(&over);) {
        if (is_in(over.folder, span_of(name), path))
            return FERRY_OK;
        (void)add_name(over.folder, &folders);
    }
    TRY(search_each(all, add_name, &names));
    return error_set(FERRY_ERR_PLUGIN,
                     PREFIX "%s" SUFFIX " was not found in %s (plugins there: %s); install it, or "
                            "add its folder to plugin_path",
                     name, folders.bytes, names.length > 0 ? names.bytes : "none");
}

static int is_plugin_file(const struct dirent *file)
{
    return fnmatch(PREFIX "?*" SUFFIX, file->d_name, 0) == 0;
}

static int by_name(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

static bool is_redirected_to(const char *folder, const char *name)
{
    char path[PATH_MAX];
    for (const char *mark = strpbrk(name, "-."); mark; mark = strpbrk(mark + 1, "-."))
        if (is_in(folder, (span){name, mark}, path))
            return true;
    return false;
}

static ferry_status each_in(const char *folder, ferry_status (*visit)(const char *, void *),
                            void *arg)
{
    struct dirent **files = NULL;
    const int count = scandir(folder, &files, is_plugin_file, by_name);
    if (count < 0 && (errno == ENOMEM || errno == EMFILE || errno == ENFILE))
        return error_system(FERRY_ERR_RESOURCE, "cannot list %s", folder);

    ferry_status status = FERRY_OK;
    for (int i = 0; i < count; i++) {
        char *name = files[i]->d_name + strlen(PREFIX);
        name[strlen(name) - strlen(SUFFIX)] = '\0';
        if (status == FERRY_OK && !is_redirected_to(folder, name))
            status = visit(name, arg);
        free(files[i]);
    }
    free(files);
    return status;
}

ferry_status search_each(const settings *all, ferry_status (*visit)(const char *name, void *arg),
                         void *arg)
{
    walk over;
    for (walk_start(&over, all); walk_next(&over);)
        TRY(each_in(over.folder, visit, arg));
    return FERRY_OK;
}
