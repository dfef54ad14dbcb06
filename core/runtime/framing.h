/* Messages on byte streams, for transports that only move bytes. */
#ifndef RUNTIME_FRAMING_H
#define RUNTIME_FRAMING_H

#include <ferry/plugin.h>

/* The services of plugin.h. */
ferry_status streams_open(ferry_instance *face, ferry_stream_write write, ferry_stream_read read);
ferry_status streams_send(ferry_transfer *send);
ferry_status streams_receive(ferry_transfer *receive);
bool streams_progress(ferry_instance *face);
bool streams_queued(const ferry_instance *face, int peer);

/* Frees them, if the instance has any, with what is queued or was never received. */
void streams_close(ferry_instance *face);

#endif
