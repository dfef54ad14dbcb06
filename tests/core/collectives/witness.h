/* What the witness plugin answers, so that a test can tell who served a call. */
#ifndef TESTS_COLLECTIVES_WITNESS_H
#define TESTS_COLLECTIVES_WITNESS_H

enum { MARK = -77 };

#endif
