/* Micro messages: short ones that never block. */
#ifndef COMM_MICRO_H
#define COMM_MICRO_H

#include "runtime/comm.h"

/* As in ferry.h, on a host communicator, with the arguments checked and the world entered. */
ferry_status micro_send(ferry_comm *comm, const void *buffer, size_t bytes, int dest);
ferry_status micro_receive(ferry_comm *comm, void *buffer, size_t capacity, ferry_message *got);
ferry_status micro_mute(ferry_comm *comm, int rank, bool muted);

#endif
