/* Puts requests, ranks and calls into words, for error messages. */
#ifndef TRACE_DESCRIBE_H
#define TRACE_DESCRIBE_H

#include "base/text.h"
#include "runtime/request.h"

/* "allreduce #42 on world", "recv from rank 3 with tag 7 on world" */
void describe_request(text *to, const ferry_request *request);
/* "recv from rank 3 with tag 7" */
void describe_message(text *to, request_kind kind, int rank, int tag);
/* "float32 with sum" */
void describe_elements(text *to, const ferry_call *call);
/* "allreduce #42 of 10 float32 with sum" */
void describe_call(text *to, const ferry_call *call);
/* "rank 3 (host n2, pid 4711)", of a world rank */
void describe_rank(text *to, const world *w, int rank);
/* "30 s", "500 ms" */
void describe_duration(text *to, int64_t nanoseconds);

#endif
