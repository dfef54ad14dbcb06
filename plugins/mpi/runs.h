/* A run is a series of the program's messages to one peer, all with the same envelope and length.
 * Once a packet has opened it, the repeats go as bodies alone. The receiver knows what the next one
 * will be, so it can guess: it hands MPI the program's buffer before the message comes.
 *
 *   - Order. Every packet counts the repeats sent before it, and the receiver takes those first.
 *     The next packet with a message of the program's closes the run, so no repeat overtakes one.
 *   - Lengths. Runs take two MPI tags in turn, and a sender opens one only with the tag that the
 *     receiver has invited, which is never that of the last. So a guess gets no other run's repeat.
 *   - Speed. A repeat that was not guessed must be probed for, which is slower than a packet. So a
 *     receiver invites only while its receives are fit for guessing. */
#ifndef MPI_RUNS_H
#define MPI_RUNS_H

#include <ferry/plugin.h>

typedef struct mpi_link mpi_link;

/* What every packet says of the runs between its two ranks. A tag of 0 is none. */
typedef struct {
    uint32_t repeats; /* in all runs so far; it wraps */
    int opens;        /* the tag of a run of this message */
    int invites;      /* the tag for the next run in the other direction */
} run_news;

/* One direction. Both ranks keep it, and the receiver's follows the sender's. */
typedef struct {
    ferry_envelope envelope; /* of the program's latest message */
    size_t length;
    uint32_t repeats;
    int tag; /* of the latest run */
    bool open;
} run;

typedef struct {
    run sent, heard;
    unsigned streak; /* packets in a row that were like `sent` */
    int invitation;  /* the peer's latest */
    bool inviting;   /* the latest receive from the peer was fit for guessing */
    bool guessing;   /* MPI has the buffer of the first receive from the peer */
} run_pair;

typedef struct {
    run_pair *peers;
    size_t open; /* runs to this rank */
    size_t guesses;
} run_table;

/* ---- The sender ---- */

/* Returns the tag with which `send` may go as a repeat, or 0. */
int runs_tag_for(const mpi_link *link, const ferry_transfer *send);
void runs_note_repeat(mpi_link *link, int peer);
/* For the packet that is about to carry or offer `send`. */
run_news runs_tell(mpi_link *link, const ferry_transfer *send);

/* ---- The receiver ---- */

/* Whether repeats that were sent before a packet have yet to be taken. */
bool runs_are_behind(const mpi_link *link, int peer, run_news news);
/* Once they have been, takes in the packet's news. `envelope` is its message's, or NULL. */
void runs_hear(mpi_link *link, int peer, run_news news, const ferry_envelope *envelope,
               size_t length);
/* Returns a peer from which a repeat has come, or -1. Unless `always`, it looks only while some
 * receive has no guess, and else leaves them with MPI for later guesses. */
int runs_look(mpi_link *link, bool always);
/* Takes the next repeat from a peer that has sent one. Returns its run, for the caller to treat as
 * an offer, or NULL if a guess has it. */
const run *runs_take(mpi_link *link, int peer);

/* Before a receive is posted, and after it has found no message. */
void runs_note_receive(mpi_link *link, const ferry_transfer *receive);
void runs_guess(mpi_link *link, ferry_transfer *receive);
/* Takes the guess for a peer back from MPI. If that is too late, its receive is complete. */
void runs_retract(mpi_link *link, int peer);

#endif
