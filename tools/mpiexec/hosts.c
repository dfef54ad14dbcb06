/* Checks that the hosts on an mpiexec's command line are all this one. */
#include "mpiexec/hosts.h"

#include "command.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A socket can be bound only to an address of this host's. */
static bool is_own_address(const char *name)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICHOST};
    struct addrinfo *found = NULL;
    if (getaddrinfo(name, NULL, &hints, &found) != 0)
        return false;
    const int probe = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_own = bind(probe, found->ai_addr, found->ai_addrlen) == 0;
    (void)close(probe);
    freeaddrinfo(found);
    return is_own;
}

/* Either may leave out the domain. */
static bool is_same_name(const char *one, const char *other)
{
    const size_t length = strcspn(one, ".");
    if (strchr(one, '.') && strchr(other, '.'))
        return strcasecmp(one, other) == 0;
    return length == strcspn(other, ".") && strncasecmp(one, other, length) == 0;
}

/* `count` is the host's slots, or NULL. */
static bool read_host(char *name, const char *count, const char *place, long *slots)
{
    char own[HOST_NAME_MAX + 1] = "";
    char *const colon = strchr(name, ':');
    long number = 1;
    if (colon && !strchr(colon + 1, ':')) { /* an IPv6 address has several */
        *colon = '\0';
        count = colon + 1;
    }
    if (count && !command_number(count, 1, INT_MAX, &number))
        return !command_fail("%s: '%s' is no number of slots", place, count);
    *slots += number;
    (void)gethostname(own, sizeof own - 1);
    return is_same_name(name, "localhost") || is_same_name(name, own) || is_own_address(name) ||
           !command_fail("%s: '%s' is not this host, %s, and ranks start only here. For other "
                         "hosts use their launcher, as in `srun ferry exec PROGRAM` or `mpirun "
                         "-hostfile FILE ferry exec PROGRAM`",
                         place, name, own);
}

bool hosts_read_list(const char *list, long *slots)
{
    char *const copy = strdup(list);
    bool good = copy || !command_fail("out of memory");
    for (char *rest = copy; good && rest;)
        good = read_host(strsep(&rest, ","), NULL, "-host", slots);
    free(copy);
    return good;
}

static bool read_line(char *line, const char *place, long *slots)
{
    static const char blanks[] = " \t\r\n=";
    char *rest = NULL;
    const char *count = NULL;
    line[strcspn(line, "#")] = '\0';
    char *const name = strtok_r(line, blanks, &rest);
    for (const char *word; name && (word = strtok_r(NULL, blanks, &rest));) {
        const char *const value = strtok_r(NULL, blanks, &rest);
        if (!value)
            return !command_fail("%s: '%s' has no value; write one host on a line, as in: "
                                 "localhost slots=4",
                                 place, word);
        count = strcasecmp(word, "slots") == 0 ? value : count;
    }
    return !name || read_host(name, count, place, slots);
}

bool hosts_read_file(const char *path, long *slots)
{
    FILE *const file = fopen(path, "re");
    if (!file)
        return !command_fail("cannot read the host file %s: %s", path, strerror(errno));
    const long earlier = *slots;
    char *line = NULL;
    size_t capacity = 0;
    bool good = true;
    for (size_t number = 1; good && getline(&line, &capacity, file) > 0; number++) {
        char place[PATH_MAX + 32];
        (void)snprintf(place, sizeof place, "%s:%zu", path, number);
        good = read_line(strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line, place, slots);
    }
    free(line);
    (void)fclose(file);
    return good && (*slots > earlier || !command_fail("the host file %s names no host", path));
}
