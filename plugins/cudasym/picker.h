/* Chooses a call's kernel, blocks and warps, from facts that are equal on all ranks. */
#ifndef CUDASYM_PICKER_H
#define CUDASYM_PICKER_H

#include "kernels/protocol.h"

#include <ferry/plugin.h>

typedef struct {
    const char *name, *entry_point;
    kernel_pattern pattern;
    kernel_protocol protocol;
    kernel_reach reach;
} kernel_description;

extern const kernel_description kernels[KERNEL_COUNT];

typedef struct {
    int kernel, blocks, warps;
    kernel_element element;
    kernel_operation operation;
    double microseconds;
} pick;

enum { REMEMBERED_PICKS = 61 };

typedef struct {
    const ferry_value *settings;
    int ranks;
    int max_blocks;      /* that a rank can have running while its peers' do */
    int multiprocessors; /* of the smallest GPU */
    bool blackwell;      /* or later, all of them */
    bool one_gpu;        /* all ranks share one */
    bool multicast;
    /* The model takes dozens of logarithms, and programs repeat their calls. */
    struct remembered_pick {
        size_t bytes; /* 0 in an empty entry */
        pick chosen;
    } remembered[REMEMBERED_PICKS];
} picker;

/* False if no kernel has the call's collective, type and operation. */
bool picker_choose(picker *model, const ferry_call *call, pick *chosen);

/* The bytes that each block takes of a transfer in an exchange. Its two ranks get the same. */
uint64_t picker_portion(const picker *model, size_t bytes);

/* Each rank has counts of its own, and no length is the call's. */
static inline bool counts_differ_by_rank(ferry_collective kind)
{
    return kind == FERRY_ALLGATHERV || kind == FERRY_GATHERV || kind == FERRY_SCATTERV ||
           kind == FERRY_ALLTOALLV;
}

/* The kernel that the settings name for a pattern, or -1. */
int picker_forced_kernel(const ferry_value *settings, kernel_pattern pattern);

/* ---- signature.c ---- */

/* Kernels that meet compare their calls by this word. Unlike the core's signature it counts no
 * calls, since a replay would repeat an old number, and it can be put back into words. */
uint64_t signature_of(const ferry_call *call);
enum { GROUP_SIGNATURE = SIGNATURE_CALL_MASK };
/* "allreduce" */
const char *signature_name(uint64_t signature);
/* "allreduce of 64 float32 with sum" */
void signature_describe(uint64_t signature, char *text, size_t capacity);

#endif
