/* FERRY_TYPE_OF gives each C type its own, as a constant, and evaluates nothing. This file is also
 * compiled as C++. With UNSUPPORTED defined as a type, it must not compile. */
#include <ferry/ferry.h>

#include <assert.h>
#include <limits.h>

#define GIVES(c_type, type)                                       \
    static_assert(FERRY_TYPE_OF((c_type *)0) == (type), #c_type); \
    static_assert(FERRY_TYPE_OF((const c_type *)0) == (type), "const " #c_type)

GIVES(int8_t, FERRY_INT8);
GIVES(int16_t, FERRY_INT16);
GIVES(int32_t, FERRY_INT32);
GIVES(int64_t, FERRY_INT64);
GIVES(long long, FERRY_INT64);
GIVES(uint8_t, FERRY_UINT8);
GIVES(uint16_t, FERRY_UINT16);
GIVES(uint32_t, FERRY_UINT32);
GIVES(uint64_t, FERRY_UINT64);
GIVES(unsigned long long, FERRY_UINT64);
GIVES(bool, FERRY_BOOL);
GIVES(char, CHAR_MIN < 0 ? FERRY_INT8 : FERRY_UINT8);
GIVES(float, FERRY_FLOAT32);
GIVES(double, FERRY_FLOAT64);
GIVES(ferry_int16_index, FERRY_INT16_INDEX);
GIVES(ferry_int32_index, FERRY_INT32_INDEX);
GIVES(ferry_int64_index, FERRY_INT64_INDEX);
GIVES(ferry_float32_index, FERRY_FLOAT32_INDEX);
GIVES(ferry_float64_index, FERRY_FLOAT64_INDEX);

#ifdef UNSUPPORTED
static_assert(FERRY_TYPE_OF((UNSUPPORTED *)0) != 0, "any type");
#endif

int main(void)
{
    double array[2] = {0};
    double *cursor = array;
    const ferry_type of_array = FERRY_TYPE_OF(array), of_cursor = FERRY_TYPE_OF(cursor++);
    return of_array != FERRY_FLOAT64 || ferry_type_size(of_cursor) != sizeof *array ||
           cursor != array;
}
