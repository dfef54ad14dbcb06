/* Prints conf/ferry.conf from the settings' declarations. The lines of a plugin that was not built
 * come from the old file, whose path is the argument. */
#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RULE "\n# ---- "

enum { WIDTH = 100 };

static const char *const sections[] = {"core", "boot", "algorithm", BUNDLED_PLUGINS};

static const char preface[] =
    "# Every setting of Ferry, with its default. To change one, remove the # before its name.\n"
    "# The environment overrides this file: inmem.single_copy is FERRY_INMEM_SINGLE_COPY.\n"
    "# `ferry info` shows the values in force, and where each came from.\n";

typedef struct {
    const char *name;
    bool begun;
} section;

static void print_wrapped(const char *words)
{
    while (*words) {
        size_t length = strcspn(words, "\n");
        if (length > WIDTH - 2) {
            const char *space = memrchr(words, ' ', WIDTH - 1);
            length = space ? (size_t)(space - words) : strcspn(words, " \n");
        }
        printf("# %.*s\n", (int)length, words);
        words += length + strspn(words + length, " \n");
    }
}

static void print_setting(const ferry_setting_info *setting, void *arg)
{
    section *wanted = arg;
    char own[64] = "core";
    if (strchr(setting->name, '.'))
        snprintf(own, sizeof own, "%.*s", (int)strcspn(setting->name, "."), setting->name);
    if (strcmp(own, wanted->name) != 0)
        return;
    if (!wanted->begun)
        printf(RULE "%s ----\n", wanted->name);
    wanted->begun = true;

    printf("\n");
    print_wrapped(setting->help);
    if (setting->choices)
        printf("# (%s)\n", setting->choices);
    printf("#%s =%s%s\n", setting->name, *setting->default_value ? " " : "",
           setting->default_value);
}

static void print_old_section(const char *old, const char *name)
{
    char heading[64];
    snprintf(heading, sizeof heading, RULE "%s ----\n", name);
    const char *start = strstr(old, heading);
    if (!start)
        return;
    const char *end = strstr(start + 1, RULE);
    fwrite(start, 1, end ? (size_t)(end - start) : strlen(start), stdout);
}

int main(int argc, char **argv)
{
    static char old[1 << 20];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file) {
        fprintf(stderr, "usage: write_conf OLD_FILE\n");
        return 2;
    }
    old[fread(old, 1, sizeof old - 1, file)] = '\0';
    fclose(file);

    printf("%s", preface);
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++) {
        section wanted = {.name = sections[i]};
        if (ferry_list_settings(NULL, print_setting, &wanted) != FERRY_OK) {
            fprintf(stderr, "write_conf: %s\n", ferry_last_error());
            return 1;
        }
        if (!wanted.begun)
            print_old_section(old, wanted.name);
    }
    return fflush(stdout) != 0;
}
