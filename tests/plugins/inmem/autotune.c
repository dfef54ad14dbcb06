/* The choice between routes, on simulated times. */
#include "inmem/autotune.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { BYTES = 1 << 20, CALLS = 20000, PAST_CACHE = STAGED | NONTEMPORAL };
enum { OPEN = ONLY(DIRECT) | ONLY(STAGED) | ONLY(PAST_CACHE) };

/* Nanoseconds by each route. The one that is not open would win. */
typedef int64_t machine[ROUTES];
static const machine near = {[DIRECT] = 75000, [STAGED] = 55000, [PAST_CACHE] = 110000};
static const machine far = {[DIRECT] = 190000, [STAGED] = 275000, [PAST_CACHE] = 110000};

/* Returns the mean time of the calls. */
static int64_t run(autotuner *self, size_t bytes, int calls, const machine times)
{
    int64_t total = 0;
    for (int i = 0; i < calls; i++) {
        const route taken = autotune_choose(self, bytes, OPEN);
        assert_true(OPEN & ONLY(taken));
        autotune_record(&(sample){self, bytes, OPEN, taken, 0}, times[taken]);
        total += times[taken];
    }
    return total / calls;
}

static void trials_cost_a_few_percent_whatever_the_gap(void **state)
{
    (void)state;
    for (int64_t slow = 110000; slow < 2000000; slow *= 2) {
        for (route fast = 0; fast < ROUTES; fast++) {
            machine times = {slow, slow, slow, slow};
            times[fast] = 100000;
            if (!(OPEN & ONLY(fast)))
                continue;
            autotuner self = {0};
            (void)run(&self, BYTES, CALLS, times); /* the first trials come sooner */
            assert_in_range(run(&self, BYTES, CALLS, times), 100001, 102500);
        }
    }
}

static void a_change_of_the_machine_is_followed(void **state)
{
    (void)state;
    autotuner self = {0};
    (void)run(&self, BYTES, CALLS, near);
    (void)run(&self, BYTES, 6, far);
    assert_int_equal(autotune_choose(&self, BYTES, OPEN), PAST_CACHE);
    (void)run(&self, BYTES, 200 * 275 / 75, near); /* by what staging seems to lose */
    assert_in_range(run(&self, BYTES, 200, near), 55000, 57000);
}

static void one_interrupted_call_decides_nothing(void **state)
{
    (void)state;
    autotuner self = {0};
    (void)run(&self, BYTES, 7, near);
    (void)run(&self, BYTES, 1, (machine){9000000, 9000000, 9000000, 9000000});
    assert_int_equal(autotune_choose(&self, BYTES, OPEN), STAGED);
}

static void a_slow_first_trial_is_soon_repeated(void **state)
{
    (void)state;
    autotuner self = {0};
    (void)run(&self, BYTES, 6, (machine){75000, 9000000, 9000000, 9000000});
    (void)run(&self, BYTES, 24, near);
    assert_int_equal(autotune_choose(&self, BYTES, OPEN), STAGED);
}

static void each_length_is_judged_by_itself(void **state)
{
    (void)state;
    autotuner self = {0};
    (void)run(&self, AUTOTUNED_FROM, 7, near);
    (void)run(&self, BYTES, 7, far);
    (void)run(&self, SIZE_MAX / 2, 7, near);
    assert_int_equal(autotune_choose(&self, AUTOTUNED_FROM - 1, OPEN), DIRECT);
    assert_int_equal(autotune_choose(&self, AUTOTUNED_FROM, OPEN), STAGED);
    assert_int_equal(autotune_choose(&self, BYTES, OPEN), PAST_CACHE);
    assert_int_equal(autotune_choose(&self, SIZE_MAX / 2, OPEN), STAGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trials_cost_a_few_percent_whatever_the_gap),
        cmocka_unit_test(a_change_of_the_machine_is_followed),
        cmocka_unit_test(one_interrupted_call_decides_nothing),
        cmocka_unit_test(a_slow_first_trial_is_soon_repeated),
        cmocka_unit_test(each_length_is_judged_by_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
