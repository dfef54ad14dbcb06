/* What the compiler is told about the path of a short call, where a function call is felt. */
#ifndef BASE_INLINE_H
#define BASE_INLINE_H

/* On a definition. Each caller gets its own copy, with what is constant there folded in. Callers in
 * other files do too, where the library is optimised as a whole. */
#ifdef __clang__ /* which warns where an `inline` function that is not static calls one that is */
#define INLINED __attribute__((always_inline, unused))
#else
#define INLINED inline __attribute__((always_inline))
#endif

/* Keeps what a short call seldom needs from weighing on it. */
#define OUT_OF_LINE __attribute__((noinline))

/* The same, and the way to it is moved aside: for errors. */
#define RARE __attribute__((cold, noinline))

/* Which way a short call usually goes. That way then has no jump. */
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#endif
