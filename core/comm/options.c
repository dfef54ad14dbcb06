/* Reads the options of a program that may have been built against another release. */
#include "comm/options.h"

#include "base/error.h"
#include "base/version.h"

#include <string.h>

/* The struct as first released, which a size of 0 stands for. */
#define FIRST_SIZE (offsetof(ferry_options, reserved) + sizeof(int))

enum { PLAUSIBLE_SIZE = 4096 };

static ferry_status copy_known(const ferry_options *given, ferry_options *whole)
{
    const size_t size = given->size ? given->size : FIRST_SIZE;
    if (size < sizeof given->size || size > PLAUSIBLE_SIZE)
        return error_set(FERRY_ERR_ARGUMENT,
                         "the options' size is %zu: set it to sizeof(ferry_options)", size);
    memcpy(whole, given, size < sizeof *whole ? size : sizeof *whole);

    bool newer = whole->reserved != 0;
    for (size_t i = sizeof *whole; i < size; i++)
        newer |= ((const unsigned char *)given)[i] != 0;
    if (newer)
        return error_set(FERRY_ERR_UNSUPPORTED,
                         "the options set a field that Ferry %s does not know: zero the whole "
                         "struct first, or use a newer library",
                         FERRY_VERSION_TEXT);
    return FERRY_OK;
}

static ferry_status check_ranks(const ferry_options *options)
{
    const int sources = (options->group != NULL) + (options->exchange != NULL) +
                        (options->adopt != NULL) + (options->address != NULL);
    if (sources > 1)
        return error_set(
            FERRY_ERR_ARGUMENT,
            "the options give more than one of group, exchange and adopt, or one of them "
            "with an address");
    if (!options->address != (!options->secret || !*options->secret))
        return error_set(FERRY_ERR_ARGUMENT,
                         "the options' address and secret go together: give both, or neither");
    if (!options->group && !options->exchange)
        return options->rank == 0 && options->ranks == 0
                   ? FERRY_OK
                   : error_set(FERRY_ERR_ARGUMENT,
                               "the options give a rank or a number of ranks, "
                               "but no group or exchange to find the others by");
    if (options->ranks < 1 || options->ranks > 1 << FERRY_RANK_BITS)
        return error_set(FERRY_ERR_ARGUMENT, "a world has 1 to %d ranks, not %d",
                         1 << FERRY_RANK_BITS, options->ranks);
    if (options->rank < 0 || options->rank >= options->ranks)
        return error_set(FERRY_ERR_ARGUMENT, "the options' rank is %d, but ranks run from 0 to %d",
                         options->rank, options->ranks - 1);
    return FERRY_OK;
}

ferry_status options_read(const ferry_options *given, ferry_options *whole)
{
    memset(whole, 0, sizeof *whole);
    if (given)
        TRY(copy_known(given, whole));
    whole->size = sizeof *whole;
    if ((unsigned)whole->thread_level > FERRY_THREAD_MULTIPLE)
        return error_set(FERRY_ERR_ARGUMENT, "the options' thread_level, %d, is none of the four",
                         (int)whole->thread_level);
    if (whole->thread_level == FERRY_THREAD_DEFAULT)
        whole->thread_level = FERRY_THREAD_SERIALIZED;
    return check_ranks(whole);
}
