/* The choice between routes, and between kinds of store, on simulated times. */
#include "inmem/autotune.h"
#include "inmem/store_tuner.h"

#include "harness.h"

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
        CHECK(OPEN & ONLY(taken));
        autotune_record(&(sample){self, bytes, OPEN, .taken = taken}, times[taken]);
        total += times[taken];
    }
    return total / calls;
}

static void trials_cost_a_few_percent_whatever_the_gap(void)
{
    for (int64_t slow = 110000; slow < 2000000; slow *= 2) {
        for (route fast = 0; fast < ROUTES; fast++) {
            machine times = {slow, slow, slow, slow};
            times[fast] = 100000;
            if (!(OPEN & ONLY(fast)))
                continue;
            autotuner self = {0};
            (void)run(&self, BYTES, CALLS, times); /* the first trials come sooner */
            const int64_t mean = run(&self, BYTES, CALLS, times);
            CHECK(mean > 100000 && mean <= 102500);
        }
    }
}

static void a_change_of_the_machine_is_followed(void)
{
    autotuner self = {0};
    (void)run(&self, BYTES, CALLS, near);
    (void)run(&self, BYTES, 6, far);
    CHECK_EQUAL(autotune_choose(&self, BYTES, OPEN), PAST_CACHE);
    (void)run(&self, BYTES, 200 * 275 / 75, near); /* by what staging seems to lose */
    const int64_t mean = run(&self, BYTES, 200, near);
    CHECK(mean >= 55000 && mean <= 57000);
}

static void one_interrupted_call_decides_nothing(void)
{
    autotuner self = {0};
    (void)run(&self, BYTES, 7, near);
    (void)run(&self, BYTES, 1, (machine){9000000, 9000000, 9000000, 9000000});
    CHECK_EQUAL(autotune_choose(&self, BYTES, OPEN), STAGED);
}

static void a_slow_first_trial_is_soon_repeated(void)
{
    autotuner self = {0};
    (void)run(&self, BYTES, 6, (machine){75000, 9000000, 9000000, 9000000});
    (void)run(&self, BYTES, 24, near);
    CHECK_EQUAL(autotune_choose(&self, BYTES, OPEN), STAGED);
}

static void each_length_is_judged_by_itself(void)
{
    autotuner self = {0};
    (void)run(&self, AUTOTUNED_FROM, 7, near);
    (void)run(&self, BYTES, 7, far);
    (void)run(&self, SIZE_MAX / 2, 7, near);
    CHECK_EQUAL(autotune_choose(&self, AUTOTUNED_FROM - 1, OPEN), DIRECT);
    CHECK_EQUAL(autotune_choose(&self, AUTOTUNED_FROM, OPEN), STAGED);
    CHECK_EQUAL(autotune_choose(&self, BYTES, OPEN), PAST_CACHE);
    CHECK_EQUAL(autotune_choose(&self, SIZE_MAX / 2, OPEN), STAGED);
}

static route choose_among(route_set open, unsigned rewriting, const machine times)
{
    autotuner self = {0};
    for (int i = 0; i < 6; i++) {
        const route taken = autotune_choose(&self, BYTES, open);
        autotune_record(&(sample){&self, BYTES, open, taken, .rewriting = rewriting}, times[taken]);
    }
    return autotune_choose(&self, BYTES, open);
}

static void a_direct_copy_is_charged_with_what_it_leaves_to_the_program(void)
{
    enum { BY_POINTER = ONLY(DIRECT) | ONLY(DIRECT | NONTEMPORAL) | ONLY(PAST_CACHE) };
    const machine by_kernel = {[DIRECT] = 45000, [STAGED] = 55000, [PAST_CACHE] = 60000};
    CHECK_EQUAL(choose_among(OPEN, 0, by_kernel), DIRECT);
    CHECK_EQUAL(choose_among(OPEN, 2, by_kernel), STAGED);
    const machine close = {[DIRECT] = 70000, [NONTEMPORAL] = 65000, [PAST_CACHE] = 165000};
    CHECK_EQUAL(choose_among(BY_POINTER, 0, close), DIRECT);
    CHECK_EQUAL(choose_among(BY_POINTER, 1, close), DIRECT);
    CHECK_EQUAL(choose_among(BY_POINTER, 2, close), PAST_CACHE);
    const machine apart = {[DIRECT] = 190000, [NONTEMPORAL] = 65000, [PAST_CACHE] = 165000};
    CHECK_EQUAL(choose_among(BY_POINTER, 0, apart), DIRECT | NONTEMPORAL);
}

static int64_t simulated_time;

static int64_t read_simulated_time(void)
{
    return simulated_time;
}

/* Makes a period's copies, the first of each kind interrupted. Returns how many were non-temporal.
 */
static int store(store_tuner *self, size_t bytes, int64_t plain, int64_t past_cache)
{
    static const ferry_services core = {.now = read_simulated_time};
    int made[2] = {0};
    for (int i = 0; i < STORES_PERIOD; i++) {
        const bool nontemporal = stores_begin(self, &core, bytes);
        simulated_time += (nontemporal ? past_cache : plain) + (made[nontemporal]++ ? 0 : 9000000);
        stores_end(self, &core, bytes);
    }
    return made[true];
}

static void stores_bypass_the_cache_only_while_that_is_much_faster(void)
{
    const int few = HAS_NONTEMPORAL ? STORES_TIMED / 2 : 0;
    store_tuner self = {0};
    const int first =
        HAS_NONTEMPORAL ? STORES_UNTIMED : 0; /* which go by the last period's choice */
    CHECK_EQUAL(store(&self, BYTES, 3000, 1000), HAS_NONTEMPORAL ? STORES_PERIOD - few - first : 0);
    CHECK_EQUAL(store(&self, LINE, 3000, 1000), 0);
    CHECK(!stores_bypass_cache(&self, 4 * KIB)); /* which is judged apart */
    CHECK_EQUAL(store(&self, BYTES, 1100, 1000), first + few);
}

static void a_much_slower_kind_of_store_is_seldom_tried(void)
{
    enum { PERIODS = 40 };
    store_tuner self = {0};
    int tried = 0;
    for (int period = 0; period < PERIODS; period++)
        tried += store(&self, BYTES, 1000, 3000);
    CHECK(tried < PERIODS * STORES_TIMED / 2 / 3);
    for (int period = 0; period < 3; period++)
        tried = store(&self, BYTES, 9000, 3000);
    CHECK_EQUAL(tried > STORES_PERIOD / 2, HAS_NONTEMPORAL);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(trials_cost_a_few_percent_whatever_the_gap),
        TEST(a_change_of_the_machine_is_followed),
        TEST(one_interrupted_call_decides_nothing),
        TEST(a_slow_first_trial_is_soon_repeated),
        TEST(each_length_is_judged_by_itself),
        TEST(a_direct_copy_is_charged_with_what_it_leaves_to_the_program),
        TEST(stores_bypass_the_cache_only_while_that_is_much_faster),
        TEST(a_much_slower_kind_of_store_is_seldom_tried),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
