/* Opens a plugin's file and checks its descriptor. */
#include "loader/loader.h"

#include "base/error.h"
#include "settings/value.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *descriptor_kind_name(ferry_plugin_kind kind)
{
    static const char *const names[] = {[FERRY_PLUGIN_TRANSPORT] = "transport",
                                        [FERRY_PLUGIN_OFFLOAD] = "offload",
                                        [FERRY_PLUGIN_DEVICE] = "device",
                                        [FERRY_PLUGIN_BOOT] = "boot"};
    return (size_t)kind < sizeof names / sizeof *names ? names[kind] : NULL;
}

/* dlopen() would hang on a pipe, and die of SIGBUS on a library that was copied in part. */
static ferry_status check_file(const char *path)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return error_system(FERRY_ERR_PLUGIN, "it cannot be read");
    struct stat facts;
    ElfW(Ehdr) header;
    const bool is_elf = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) &&
                        read(file, &header, sizeof header) == (ssize_t)sizeof header &&
                        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    (void)close(file);
    if (!is_elf)
        return error_set(FERRY_ERR_PLUGIN, "it is not a shared library");

    Dl_info self;
    static const char inside_libferry;
    if (dladdr(&inside_libferry, &self) &&
        header.e_machine != ((const ElfW(Ehdr) *)self.dli_fbase)->e_machine)
        return error_set(FERRY_ERR_PLUGIN, "it was built for another kind of processor");
    if (header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize > (uint64_t)facts.st_size)
        return error_set(FERRY_ERR_PLUGIN, "the file is cut short: copy or build it again");
    return FERRY_OK;
}

static bool is_name(const char *name)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    return name && *name && !name[strspn(name, letters)];
}

static ferry_status check_setting(const ferry_setting *setting, uint32_t index)
{
    if (!is_name(setting->name))
        return error_set(FERRY_ERR_PLUGIN,
                         "its setting %u needs a name of letters, digits, '_' and '-'", index);
    if (setting->type == FERRY_SETTING_CHOICE && !setting->choices)
        return error_set(FERRY_ERR_PLUGIN, "its setting %s has no choices", setting->name);
    const char *written = setting->default_value ? setting->default_value : "";
    char note[VALUE_TEXT_BYTES];
    ferry_value value;
    if (!value_parse(setting, written, &value, note))
        return error_set(FERRY_ERR_PLUGIN, "its setting %s has the default \"%s\", and needs %s",
                         setting->name, written, note);
    return FERRY_OK;
}

static ferry_status copy_table(const ferry_plugin_descriptor *own, ferry_plugin_descriptor *table)
{
    if (own->abi != FERRY_PLUGIN_ABI)
        return error_set(FERRY_ERR_PLUGIN,
                         "it was built for plugin ABI version %u, and this Ferry has version %d: "
                         "build it again",
                         own->abi, FERRY_PLUGIN_ABI);
    if (own->size < offsetof(ferry_plugin_descriptor, redirect) || own->size % sizeof(void *) != 0)
        return error_set(FERRY_ERR_PLUGIN,
                         "its descriptor gives its size as %u: set that to "
                         "sizeof(ferry_plugin_descriptor)",
                         own->size);
    memset(table, 0, sizeof *table);
    memcpy(table, own, own->size < sizeof *table ? own->size : sizeof *table);
    table->size = sizeof *table;

    if (!is_name(table->name))
        return error_set(FERRY_ERR_PLUGIN, "it needs a name of letters, digits, '_' and '-'");
    if (!descriptor_kind_name(table->kind))
        return error_set(FERRY_ERR_PLUGIN, "its kind, %d, is no ferry_plugin_kind that is known",
                         (int)table->kind);
    if (table->setting_count > 0 && !table->settings)
        return error_set(FERRY_ERR_PLUGIN, "it has a setting_count but no settings");
    for (uint32_t i = 0; i < table->setting_count; i++)
        TRY(check_setting(&table->settings[i], i));
    return FERRY_OK;
}

/* dlopen() gives no errno for a segment that it cannot map. Few libraries are larger than this. */
static bool is_address_space_short(void)
{
    enum { ROOM = 64 << 20 };
    void *room = mmap(NULL, ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED)
        (void)munmap(room, ROOM);
    return room == MAP_FAILED;
}

/* A default that is merely short of room must not be skipped as if it were broken. */
static ferry_status explain_dlopen(void)
{
    const int cause = errno;
    const char *const reason = dlerror();
    const bool starved = error_is_shortage(cause) || error_is_shortage(errno);
    const bool cramped = is_address_space_short();
    return error_set(starved || cramped ? FERRY_ERR_RESOURCE : FERRY_ERR_PLUGIN,
                     "it cannot be loaded: %s%s", reason ? reason : "out of memory",
                     cramped ? "; little address space is left, so raise ulimit -v" : "");
}

ferry_status descriptor_read(const char *path, ferry_plugin_descriptor *table)
{
    TRY(check_file(path));
    /* It stays mapped even if it is refused: its libraries may have started threads. */
    errno = 0;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return explain_dlopen();
    const ferry_plugin_descriptor *own = dlsym(library, "ferry_plugin");
    (void)dlclose(library);
    if (!own)
        return error_set(FERRY_ERR_PLUGIN, "it does not export the symbol ferry_plugin");
    return copy_table(own, table);
}

static void require(text *missing, bool needed, bool present, const char *slot)
{
    if (needed && !present)
        text_add(missing, "%s%s", missing->length > 0 ? ", " : "", slot);
}

ferry_status descriptor_check_slots(const ferry_plugin_descriptor *table)
{
    const bool boots = table->kind == FERRY_PLUGIN_BOOT;
    const bool carries =
        table->kind == FERRY_PLUGIN_TRANSPORT ||
        (table->kind == FERRY_PLUGIN_DEVICE && !(table->traits & FERRY_SERVES_IN_PART));
    const bool has_windows =
        table->window_create || table->window_free || table->put || table->get || table->flush;

    char bytes[256];
    text missing = text_in(bytes, sizeof bytes);
#define REQUIRE(needed, slot) require(&missing, needed, table->slot != NULL, #slot)
    REQUIRE(boots, boot);
    REQUIRE(!boots, open);
    REQUIRE(!boots, close);
    REQUIRE(carries, isend);
    REQUIRE(carries, irecv);
    REQUIRE(carries, probe);
    REQUIRE(carries, cancel);
    REQUIRE(carries, progress);
    REQUIRE(table->attach || table->window_create || table->memory_allocate, abort);
    REQUIRE(table->memory_allocate != NULL, memory_free);
    REQUIRE(has_windows, window_create);
    REQUIRE(has_windows, window_free);
    REQUIRE(has_windows, put);
    REQUIRE(has_windows, get);
    REQUIRE(has_windows, flush);
    REQUIRE(table->compare_swap != NULL, fetch_op);
    REQUIRE(table->fetch_op != NULL, compare_swap);
    REQUIRE(table->upload != NULL, download);
    REQUIRE(table->download != NULL, upload);
    REQUIRE(table->is_capturing != NULL, enqueue_group);
    REQUIRE(table->enqueue_group != NULL, is_capturing);
    if (missing.length == 0)
        return FERRY_OK;
    return error_set(FERRY_ERR_PLUGIN, "this %s plugin lacks required slots: %s",
                     descriptor_kind_name(table->kind), bytes);
}
