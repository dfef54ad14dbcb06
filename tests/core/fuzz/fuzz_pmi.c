/* Fuzzes the parsers of PMI-1's replies and of the values in them. */
#include "boot/pmi_reply.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *reply = strndup((const char *)data, size);
    char value[65];
    char again[sizeof value];
    unsigned char bytes[sizeof value / 2];
    if (pmi_reply_is(reply, "get_result") && !strstr(reply, "cmd=get_result"))
        abort();
    if (pmi_reply_field(reply, "value", value, sizeof value)) {
        const size_t count = strlen(value) / 2;
        if (!strstr(reply, value) || strchr(value, ' '))
            abort();
        if (pmi_decode(value, bytes, count)) {
            pmi_encode(bytes, count, again);
            if (strcmp(value, again) != 0)
                abort();
        }
    }
    free(reply);
    return 0;
}
