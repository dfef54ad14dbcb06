/* Reads the three config files and the environment. A set-user-ID program ignores the environment,
 * since settings name code to load. */
#include "settings/store.h"

#include "base/error.h"
#include "settings/spelling.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char library_folder[PATH_MAX];

/* The library's name may be relative, so it is resolved before the program changes directory. */
__attribute__((constructor)) static void find_library_folder(void)
{
    Dl_info library;
    if (dladdr(library_folder, &library) && realpath(library.dli_fname, library_folder))
        *strrchr(library_folder, '/') = '\0';
    else
        library_folder[0] = '\0';
}

const char *settings_library_folder(void)
{
    return library_folder[0] ? library_folder : NULL;
}

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

/* Reads to the end and not by size, since the file may be a pipe. */
static ferry_status read_open_file(settings *all, int file, const char *path)
{
    const size_t capacity = LINES_BYTES_MAX + 1;
    char *content = malloc(capacity);
    if (!content)
        return error_memory("a config file");
    size_t bytes = 0;
    ssize_t got = 0;
    do {
        got = read(file, content + bytes, capacity - bytes);
        bytes += got > 0 ? (size_t)got : 0;
    } while (got > 0 || (got < 0 && errno == EINTR));
    const ferry_status status =
        got < 0 ? error_system(FERRY_ERR_CONFIG, "cannot read the config file %s", path)
                : lines_read(all, content, bytes, path);
    free(content);
    return status;
}

static ferry_status read_file(settings *all, const char *path, const char *remark)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(FERRY_ERR_CONFIG, "cannot open the config file %s%s", path, remark);
    const ferry_status status = read_open_file(all, file, path);
    (void)close(file);
    return status;
}

static ferry_status read_if_there(settings *all, span folder, const char *below)
{
    const char *path = store_format(all, "%.*s%s/ferry/ferry.conf", SPAN(folder), below);
    if (!path)
        return error_memory("the settings");
    return access(path, F_OK) == 0 ? read_file(all, path, "") : FERRY_OK;
}

ferry_status sources_read_installed(settings *all)
{
    const span prefix = {library_folder, strrchr(library_folder, '/')};
    if (strcmp(library_folder, "/usr/lib") == 0)
        return read_if_there(all, span_of(""), "/etc");
    return prefix.end ? read_if_there(all, prefix, "/etc") : FERRY_OK;
}

ferry_status sources_read_user(settings *all)
{
    const char *folder = variable("XDG_CONFIG_HOME"), *home = variable("HOME");
    if (folder && *folder == '/')
        return read_if_there(all, span_of(folder), "");
    return home ? read_if_there(all, span_of(home), "/.config") : FERRY_OK;
}

ferry_status sources_read_named(settings *all)
{
    const char *path = variable("FERRY_CONFIG");
    return path ? read_file(all, path, ", which FERRY_CONFIG names") : FERRY_OK;
}

ferry_status sources_read_environment(settings *all)
{
    if (getauxval(AT_SECURE))
        return FERRY_OK;
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || strncmp(*entry, "FERRY_", strlen("FERRY_")) != 0)
            continue;
        /* Files of variables, such as Docker's, pass quotes on as they stand. */
        span value = span_trim(span_of(equals + 1)), inside, after;
        if (span_unquote(value, &inside, &after) && after.start == after.end)
            value = inside;
        if (value.start == value.end)
            continue;
        const char *name = store_format(all, "%.*s", SPAN(((span){*entry, equals})));
        const assignment given = {.name = name,
                                  .value = store_format(all, "%.*s", SPAN(value)),
                                  .origin = name,
                                  .variable = true};
        TRY(store_add(all, &given));
    }
    return FERRY_OK;
}
