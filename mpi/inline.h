/* For what lies on the path of a call. Compilers take `inline` as a hint, and a function that they
 * leave apart gets its structs by a copy that stalls for longer than the whole layer takes. */
#ifndef COMPAT_INLINE_H
#define COMPAT_INLINE_H

#ifdef __SANITIZE_ADDRESS__ /* whose checks, copied so often, take long to compile */
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

#endif
