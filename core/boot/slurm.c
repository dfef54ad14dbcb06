/* Reads Slurm's lists of hosts and its topology. */
#include "boot/launcher.h"

#include "boot/boot.h"

#include <stdio.h>
#include <string.h>

bool slurm_first_host(const char *hosts, char *name, size_t capacity)
{
    size_t length = 0;
    while (*hosts && *hosts != ',') {
        const bool is_range = *hosts == '[';
        const char *part = is_range ? hosts + 1 : hosts;
        const size_t bytes = is_range ? strspn(part, "0123456789") : strcspn(part, "[],");
        if (bytes == 0 || bytes >= capacity - length)
            return false;
        memcpy(name + length, part, bytes);
        length += bytes;
        hosts = part + bytes;
        if (is_range) {
            hosts += strspn(hosts, "0123456789,-");
            if (*hosts++ != ']')
                return false;
        }
    }
    name[length] = '\0';
    return length > 0;
}

/* The address is the path from the top switch down to the node, as in "spine.leaf3.n07", and the
 * pattern has a word for each level, as in "switch.switch.node". Only a node's name has dots. */
void boot_switch_name(char *name, size_t capacity)
{
    const char *address = launcher_variable("SLURM_TOPOLOGY_ADDR");
    const char *pattern = launcher_variable("SLURM_TOPOLOGY_ADDR_PATTERN");
    name[0] = '\0';
    while (address && pattern) {
        const char *next_address = strchr(address, '.');
        const char *next_pattern = strchr(pattern, '.');
        if (!next_address || !next_pattern)
            return;
        (void)snprintf(name, capacity, "%.*s", (int)(next_address - address), address);
        address = next_address + 1;
        pattern = next_pattern + 1;
    }
}
