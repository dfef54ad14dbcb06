/* Data-parallel SGD. Each tensor's gradient is summed in place, from the moment it is ready. While
 * all 54 sums are outstanding, the ranks' headers go to rank 0, and their total comes back.
 *
 * The model fits each weight to its samples by absolute error. Such gradients are whole numbers, so
 * their sums are exact, and any number of ranks trains the same weights.
 *
 *     ferry run -n 4 sgd */
#include "../example.h"

#include <math.h>

enum { TENSORS = 54, STEPS = 3, BATCH = 4, KIB = 1024 };
enum { TAG_HEADER };

typedef struct {
    size_t count;
    float *weights, *gradient;
} tensor;

typedef struct {
    double samples, loss;
} header;

/* One has 227 KiB. The rest run from 37 KiB to 9 MiB, and most of them are small. */
static tensor make_tensor(int index)
{
    const double along = (double)(index - 1) / (TENSORS - 2);
    const long kib = index == 0 ? 227 : lround(37 * pow(9.0 * KIB / 37, pow(along, 6)));
    const size_t count = (size_t)kib * KIB / sizeof(float);
    return (tensor){count, zeros(count, sizeof(float)), zeros(count, sizeof(float))};
}

/* Adds one sample's gradient, and returns its loss. */
static double backward(const tensor *layer, size_t sample)
{
    const uint32_t phase = noise(sample, layer->count);
    double loss = 0;
    for (uint32_t i = 0; i < layer->count; i++) {
        const float target = (float)(i % 8) + (float)((i + phase) % 4) / 4;
        const float error = layer->weights[i] - target;
        layer->gradient[i] += (float)((error > 0) - (error < 0));
        loss += fabsf(error);
    }
    return loss;
}

static header add_headers(ferry_comm *world, header total)
{
    const size_t size = (size_t)ferry_size(world);
    header *const headers = zeros(size, sizeof *headers);
    ferry_request **const receives = zeros(size, sizeof *receives);
    for (size_t rank = 1; rank < size; rank++)
        check(ferry_irecv(world, &headers[rank], sizeof(header), FERRY_BYTE, (int)rank, TAG_HEADER,
                          &receives[rank]));
    for (size_t left = size - 1; left > 0; left--) {
        size_t rank = 0;
        check(ferry_waitany(size, receives, &rank, NULL));
        total.samples += headers[rank].samples;
        total.loss += headers[rank].loss;
    }
    free(receives);
    free(headers);
    return total;
}

static header total_of(ferry_comm *world, header mine)
{
    header total = {0};
    ferry_request *send = NULL;
    if (ferry_rank(world) == 0)
        total = add_headers(world, mine);
    else
        check(ferry_isend(world, &mine, sizeof mine, FERRY_BYTE, 0, TAG_HEADER, &send));
    check(ferry_bcast(world, &total, sizeof total, FERRY_BYTE, 0));
    check(ferry_wait(&send, NULL));
    return total;
}

static header train_step(ferry_comm *world, const tensor *model, int step)
{
    header mine = {0};
    ferry_request *sums[TENSORS];
    for (int i = TENSORS - 1; i >= 0; i--) {
        mine.samples = 0;
        for (int sample = ferry_rank(world); sample < BATCH; sample += ferry_size(world)) {
            mine.loss += backward(&model[i], (size_t)step * BATCH + (size_t)sample);
            mine.samples++;
        }
        check(ferry_iallreduce(world, model[i].gradient, model[i].gradient, model[i].count,
                               FERRY_FLOAT32, FERRY_SUM, &sums[i]));
    }
    const header total = total_of(world, mine);

    const float rate = 1 / (float)total.samples;
    for (int left = TENSORS; left > 0; left--) {
        size_t i = 0;
        check(ferry_waitany(TENSORS, sums, &i, NULL));
        for (size_t j = 0; j < model[i].count; j++) {
            model[i].weights[j] -= rate * model[i].gradient[j];
            model[i].gradient[j] = 0;
        }
    }
    return total;
}

int main(void)
{
    ferry_comm *const world = join_world();
    tensor model[TENSORS];
    size_t weights = 0;
    for (int i = 0; i < TENSORS; i++) {
        model[i] = make_tensor(i);
        weights += model[i].count;
    }
    for (int step = 1; step <= STEPS; step++) {
        const header total = train_step(world, model, step);
        if (ferry_rank(world) == 0)
            (void)printf("step %d: %g samples, mean error %.9f\n", step, total.samples,
                         total.loss / total.samples / (double)weights);
    }
    for (int i = 0; i < TENSORS; i++) {
        free(model[i].weights);
        free(model[i].gradient);
    }
    check(ferry_finalize(world));
    return EXIT_SUCCESS;
}
