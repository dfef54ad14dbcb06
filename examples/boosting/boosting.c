/* Gradient boosting with the rows dealt among the ranks. For each level of a tree, the ranks sum
 * their histograms through one plan, which is resized to the level's nodes. The sums are of
 * fixed-point numbers, so any number of ranks grows the same trees.
 *
 *     ferry run -n 4 boosting */
#include "../example.h"

#include <string.h>

enum { ROWS = 40000, FEATURES = 8, BINS = 256, DEPTH = 4, TREES = 12 };
enum { ONE = 1 << 16 }; /* in fixed point */

typedef struct {
    uint8_t bins[FEATURES];
    int node;         /* within the current level */
    int64_t residual; /* the label, less the prediction so far */
} row;

typedef struct {
    int64_t gradient, hessian;
} sum;

typedef struct {
    sum of[FEATURES][BINS];
} histogram;

enum { HISTOGRAM_COUNT = sizeof(histogram) / sizeof(int64_t) };

typedef struct {
    int feature, last_left_bin;
    sum sides[2];
} split;

/* The label is a step in feature 2, a slope in feature 5, and a little noise. */
static row make_row(size_t index)
{
    row made = {0};
    for (size_t feature = 0; feature < FEATURES; feature++)
        made.bins[feature] = (uint8_t)noise(index, feature);
    made.residual = (made.bins[2] > 100 ? 4 * ONE : 0) + made.bins[5] * (2 * ONE / BINS) +
                    (int)(noise(index, FEATURES) % (ONE / 8));
    return made;
}

static double score(sum side)
{
    return (double)side.gradient * (double)side.gradient / (double)(side.hessian + 1);
}

static split best_split(const histogram *node)
{
    sum whole = {0};
    for (int bin = 0; bin < BINS; bin++) {
        whole.gradient += node->of[0][bin].gradient;
        whole.hessian += node->of[0][bin].hessian;
    }
    split best = {0};
    for (int feature = 0; feature < FEATURES; feature++) {
        sum left = {0};
        for (int bin = 0; bin < BINS; bin++) {
            left.gradient += node->of[feature][bin].gradient;
            left.hessian += node->of[feature][bin].hessian;
            const sum right = {whole.gradient - left.gradient, whole.hessian - left.hessian};
            if (score(left) + score(right) > score(best.sides[0]) + score(best.sides[1]))
                best = (split){feature, bin, {left, right}};
        }
    }
    return best;
}

static const histogram *sum_histograms(ferry_plan *plan, const row *rows, size_t count,
                                       size_t nodes)
{
    histogram *const mine = memset(ferry_plan_input(plan), 0, nodes * sizeof(histogram));
    for (const row *each = rows; each < rows + count; each++) {
        for (int feature = 0; feature < FEATURES; feature++) {
            sum *const bin = &mine[each->node].of[feature][each->bins[feature]];
            bin->gradient += each->residual;
            bin->hessian++;
        }
    }
    check(ferry_plan_resize(plan, nodes * HISTOGRAM_COUNT));
    check(ferry_plan_start(plan));
    check(ferry_plan_wait(plan));
    return ferry_plan_result(plan);
}

/* Takes half of the tree's prediction off each residual, and returns the split at its root. */
static split grow_tree(ferry_plan *plan, row *rows, size_t count)
{
    split splits[DEPTH][1 << (DEPTH - 1)];
    for (int level = 0; level < DEPTH; level++) {
        const histogram *const all = sum_histograms(plan, rows, count, (size_t)1 << level);
        for (int node = 0; node < 1 << level; node++)
            splits[level][node] = best_split(&all[node]);
        for (row *each = rows; each < rows + count; each++) {
            const split *const at = &splits[level][each->node];
            const int side = each->bins[at->feature] > at->last_left_bin;
            each->node = level < DEPTH - 1 ? 2 * each->node + side : 0;
            if (level == DEPTH - 1)
                each->residual -= at->sides[side].gradient / (at->sides[side].hessian + 1) / 2;
        }
    }
    return splits[0][0];
}

int main(void)
{
    ferry_comm *const world = join_world();
    row *const rows = zeros(ROWS / (size_t)ferry_size(world) + 1, sizeof *rows);
    size_t count = 0;
    for (int index = ferry_rank(world); index < ROWS; index += ferry_size(world))
        rows[count++] = make_row((size_t)index);

    ferry_plan *plan = NULL;
    check(
        ferry_plan_allreduce(world, HISTOGRAM_COUNT << (DEPTH - 1), FERRY_INT64, FERRY_SUM, &plan));
    for (int tree = 1; tree <= TREES; tree++) {
        const split root = grow_tree(plan, rows, count);
        int64_t error = 0;
        for (size_t i = 0; i < count; i++)
            error += llabs(rows[i].residual);
        check(ferry_reduce(world, &error, &error, 1, FERRY_INT64, FERRY_SUM, 0));
        if (ferry_rank(world) == 0)
            (void)printf("tree %d: feature %d up to %d, mean error %.6f\n", tree, root.feature,
                         root.last_left_bin, (double)error / ROWS / ONE);
    }
    check(ferry_plan_free(plan));
    free(rows);
    check(ferry_finalize(world));
    return EXIT_SUCCESS;
}
