/* Messages on byte streams, for transports that only move bytes. */
#ifndef RUNTIME_FRAMING_H
#define RUNTIME_FRAMING_H

#include <ferry/plugin.h>

/* The services of plugin.h. */
ferry_status framing_open(ferry_instance *face, ferry_stream_write write, ferry_stream_read read);
ferry_status framing_send(ferry_transfer *send);
ferry_status framing_receive(ferry_transfer *receive);
bool framing_progress(ferry_instance *face);
bool framing_queued(const ferry_instance *face, int peer);

/* Frees them, if the instance has any, with what is queued or was never received. */
void framing_close(ferry_instance *face);

#endif
