/* Sorting a call's rows by expert, which makes it a list of products. */
#include "ops/gemm/experts.h"

#include "core/error.h"
#include "core/scratch_layout.h"
#include "ops/gemm/plan.h"

/* These bound the scratch: the rows that are sorted together, which are a lot; the products that
 * are planned together; and the bytes of `a` that are rounded beforehand. */
#define LOT_ROWS INT64_C(65536)
#define MOST_CUTS INT64_C(1024)
#define MOST_ROUNDED_BYTES (INT64_C(8) << 20)

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS };

typedef struct {
    ak_gemm_pick *picks, *spare;
    ak_gemm_cut *cuts;
    char *rounded;
} shared_scratch;

static int64_t lay_out(shared_scratch *s, char *base, int64_t rows, int64_t rounded_bytes)
{
    const int64_t pick_bytes = ak_min(rows, LOT_ROWS) * (int64_t)sizeof *s->picks;
    int64_t used = 0;
    s->picks = ak_take_scratch(base, &used, pick_bytes);
    s->spare = ak_take_scratch(base, &used, pick_bytes);
    s->cuts = ak_take_scratch(base, &used, ak_min(rows, MOST_CUTS) * (int64_t)sizeof *s->cuts);
    s->rounded = ak_take_scratch(base, &used, rounded_bytes);
    return used;
}

/* Room to round each row of `a` once, if a broadcast makes `rows` of `distinct` ones. */
static int64_t room_to_round(int64_t distinct, int64_t rows, int64_t depth)
{
    const int64_t slices = ak_size_mul(distinct, ak_ceil_div(depth, AK_GEMM_SLICE));
    return distinct < rows ? ak_min(ak_size_mul(slices, AK_GEMM_A_BYTES), MOST_ROUNDED_BYTES) : 0;
}

int64_t ak_gemm_expert_bytes(int64_t rows, int64_t depth)
{
    shared_scratch unused;
    return lay_out(&unused, NULL, rows, room_to_round(rows / 2, rows, depth));
}

static void read_lot(ak_gemm_pick *picks, const ak_gemm_problem *p, int64_t first, int64_t count)
{
    const attnkit_tensor index = p->b_index;
    const bool is_dense = ak_gemm_index_is_dense(&index, p->axes.rank, p->axes.shape);
    const int64_t size = ak_element_bytes(index.dtype);
    for (int64_t row = 0; row < count; row++) {
        char *entry = index.data;
        if (is_dense)
            entry += (first + row) * size;
        else
            ak_gemm_list_rows(&entry, &p->axes, &index, 0, first + row, 1, 0);
        picks[row] =
            (ak_gemm_pick){(uint32_t)(ak_load_index(index.dtype, entry) + 1), (uint32_t)row};
    }
}

/* A radix sort, so that an expert's rows stay in order, and the time does not grow with the number
 * of experts. One pass serves up to 1023. Returns the buffer that holds the result. */
static const ak_gemm_pick *sort_lot(const shared_scratch *s, int64_t count, int64_t experts)
{
    ak_gemm_pick *from = s->picks;
    ak_gemm_pick *to = s->spare;
    for (int shift = 0; experts >> shift; shift += DIGIT_BITS) {
        const int64_t digits = ak_min((experts >> shift) + 1, DIGITS);
        uint32_t places[DIGITS + 1];
        memset(places, 0, (size_t)(digits + 1) * sizeof *places);
        for (int64_t i = 0; i < count; i++)
            places[(from[i].key >> shift) % DIGITS + 1]++;
        for (int64_t digit = 1; digit < digits; digit++)
            places[digit] += places[digit - 1];
        for (int64_t i = 0; i < count; i++)
            to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
        ak_gemm_pick *const sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* Lists a product for each expert from pick `first` on, while there is room. Returns where the
 * next list starts. */
static int64_t list_products(ak_gemm_plan *plan, int64_t first, int64_t count)
{
    const ak_gemm_problem *p = plan->problem;
    for (plan->cut_count = 0; first < count && plan->cut_count < MOST_CUTS;) {
        const int64_t key = plan->picks[first].key;
        int64_t end = first + 1;
        while (end < count && plan->picks[end].key == key)
            end++;
        ak_gemm_cut *cut = &plan->cuts[plan->cut_count++];
        cut->matrix = p->matrix;
        if (key == 0)
            cut->matrix.depth = 0;
        else
            cut->matrix.data += (key - 1) * p->expert_stride;
        cut->first_pick = first;
        cut->rows = end - first;
        first = end;
    }
    return first;
}

/* Unpacked weights may get a kernel for each height. This is that of the most work. */
static const ak_gemm_kernel *main_kernel(const ak_gemm_plan *plan)
{
    const ak_gemm_cut *most = plan->cuts;
    for (const ak_gemm_cut *cut = most; cut < plan->cuts + plan->cut_count; cut++)
        most = cut->work > most->work ? cut : most;
    return most->kernel;
}

attnkit_status ak_gemm_run_experts(const ak_call *call, const ak_gemm_problem *p)
{
    ak_gemm_plan plan;
    shared_scratch s;
    ak_gemm_start_plan(&plan, p, call);
    const int64_t own_bytes = ak_gemm_worker_bytes(&plan.sizes) * call->executor.threads;
    const int64_t rounded_bytes =
        p->precision == AK_PRECISION_F32
            ? 0
            : room_to_round(ak_gemm_distinct_rows(p), p->rows, p->matrix.depth);
    AK_TRY(ak_call_scratch(call, own_bytes + lay_out(&s, NULL, p->rows, rounded_bytes),
                           &plan.scratch));
    lay_out(&s, plan.scratch + own_bytes, p->rows, rounded_bytes);
    plan.cuts = s.cuts;
    plan.shared = s.rounded;

    for (plan.lot_start = 0; plan.lot_start < p->rows; plan.lot_start += LOT_ROWS) {
        const int64_t count = ak_min(LOT_ROWS, p->rows - plan.lot_start);
        read_lot(s.picks, p, plan.lot_start, count);
        plan.picks = sort_lot(&s, count, p->experts);
        for (int64_t first = 0, end; first < count; first = end) {
            end = list_products(&plan, first, count);
            ak_gemm_finish_plan(&plan, call);
            if (plan.lot_start == 0 && first == 0) {
                const ak_gemm_kernel *kernel = main_kernel(&plan);
                ak_note_kernel(kernel->head.name);
                if (kernel->round_a && rounded_bytes > 0 &&
                    ak_gemm_rounded_bytes(p, kernel) <= rounded_bytes)
                    ak_gemm_round_beforehand(call, &plan, kernel);
            }
            ak_gemm_run_plan(call, &plan);
        }
    }
    return ATTNKIT_OK;
}
