/* Validation of a GEMM call. */
#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"
#include "core/steps.h"
#include "ops/gemm/experts.h"
#include "ops/gemm/weights.h"

_Static_assert(sizeof(attnkit_gemm_args) == 5 * sizeof(attnkit_tensor) + 48, "implicit padding");
_Static_assert(sizeof(attnkit_epilogue_step) == sizeof(attnkit_tensor) + 8, "implicit padding");

/* The first release's step ended here, so a smaller size is a mistake. */
enum { SHORTEST_STEP = offsetof(attnkit_epilogue_step, tensor) + sizeof(attnkit_tensor) };

typedef struct {
    char text[sizeof "epilogue[99]"];
} step_label;

const char *attnkit_step_name(attnkit_step_op op) { return ak_step_traits_of(op)->name; }

attnkit_step_kind attnkit_step_kind_of(attnkit_step_op op) { return ak_step_kind(op); }

/* By hand, since snprintf would be a good part of a small call's time. */
static step_label label_step(int32_t index)
{
    step_label label = {"epilogue["};
    char *end = label.text + strlen("epilogue[");
    if (index >= 10)
        *end++ = (char)('0' + index / 10);
    end[0] = (char)('0' + index % 10);
    end[1] = ']';
    return label;
}

attnkit_status ak_gemm_read_args(const attnkit_gemm_args **args, attnkit_gemm_args *copy)
{
    if (!*args || (*args)->struct_size != sizeof *copy) {
        AK_TRY(ak_read_args("args", copy, sizeof *copy, *args));
        *args = copy;
    }
    return ak_gemm_check_matrix("a", &(*args)->a, AK_FLOATS);
}

/* Counting from the last axis, which is 1. A missing axis has size 1. */
static int64_t size_from_end(const attnkit_tensor *t, int32_t place)
{
    return place <= t->rank ? t->shape[t->rank - place] : 1;
}

static attnkit_status find_product_form(ak_gemm_problem *p, attnkit_tensor *product)
{
    const int64_t a_depth = size_from_end(&p->a, p->transpose_a ? 2 : 1);
    const int64_t b_depth = size_from_end(&p->b, p->transpose_b ? 1 : 2);
    if (b_depth != a_depth)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "b: inner size K %" PRId64 " differs from a's %" PRId64,
                       b_depth, a_depth);
    const bool has_experts = ak_present(&p->b_index); /* b's first axis is then no batch */
    const int32_t rank = has_experts ? p->a.rank : (int32_t)ak_max(p->a.rank, p->b.rank);
    int64_t *shape = product->shape;
    shape[rank - 1] = size_from_end(&p->b, p->transpose_b ? 2 : 1);
    shape[rank - 2] = size_from_end(&p->a, p->transpose_a ? 1 : 2);
    for (int32_t place = 3; place <= rank; place++) {
        const int64_t of_a = size_from_end(&p->a, place);
        const int64_t of_b = has_experts ? 1 : size_from_end(&p->b, place);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return AK_FAIL(ATTNKIT_ERROR_SHAPE, "b: batch %s does not broadcast with a's %s",
                           ak_format_shape(p->b.rank - 2, p->b.shape).text,
                           ak_format_shape(p->a.rank - 2, p->a.shape).text);
        shape[rank - place] = of_a == 1 ? of_b : of_a;
    }
    product->dtype = p->a.dtype;
    product->rank = rank;
    return has_experts ? ak_gemm_check_index_form(p, product) : ATTNKIT_OK;
}

static attnkit_status check_extra_input(const char *name, const attnkit_tensor *t,
                                        const attnkit_tensor *out)
{
    if (!ak_present(t))
        return ATTNKIT_OK;
    AK_TRY(ak_check_form(name, t, AK_FLOATS, AK_ANY_RANK));
    for (int32_t place = 1; place <= t->rank; place++)
        if (size_from_end(t, place) != 1 && size_from_end(t, place) != size_from_end(out, place))
            return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: shape %s does not broadcast to out's %s", name,
                           ak_format_shape(t->rank, t->shape).text,
                           ak_format_shape(out->rank, out->shape).text);
    return ATTNKIT_OK;
}

static attnkit_status check_step(const char *name, const attnkit_epilogue_step *step,
                                 const attnkit_tensor *out)
{
    const attnkit_step_kind kind = ak_step_kind(step->op);
    if (kind == ATTNKIT_STEP_KIND_UNKNOWN)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: unknown step %" PRId32, name, step->op);
    if (kind == ATTNKIT_STEP_KIND_OUTPUT) {
        AK_TRY(ak_check_form(name, &step->tensor, AK_FLOATS, AK_ANY_RANK));
        return ak_check_shape(name, &step->tensor, out->rank, out->shape);
    }
    if (kind == ATTNKIT_STEP_KIND_UNARY && ak_present(&step->tensor))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: %s takes no tensor", name,
                       attnkit_step_name(step->op));
    return check_extra_input(name, &step->tensor, out);
}

static attnkit_status check_step_list(const attnkit_gemm_args *args)
{
    if (args->epilogue_count == 0)
        return ATTNKIT_OK;
    if (args->epilogue_count < 0 || args->epilogue_count > ATTNKIT_MAX_EPILOGUE_STEPS)
        return AK_FAIL(args->epilogue_count < 0 ? ATTNKIT_ERROR_ARGUMENT : ATTNKIT_ERROR_LIMIT,
                       "epilogue: has %" PRId32 " steps; expected 0 to %d", args->epilogue_count,
                       ATTNKIT_MAX_EPILOGUE_STEPS);
    if (!args->epilogue)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "epilogue: is null, but epilogue_count is %" PRId32,
                       args->epilogue_count);
    if (args->epilogue_step_size < SHORTEST_STEP)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "epilogue_step_size: is %" PRIu32 "; expected the size of a step (%u)",
                       args->epilogue_step_size, (unsigned)sizeof(attnkit_epilogue_step));
    return ATTNKIT_OK;
}

static attnkit_status open_packed_b(ak_gemm_problem *p, const attnkit_gemm_args *args,
                                    const ak_kernels *kernels)
{
    const attnkit_packed_weights *packed = args->packed_b;
    if (ak_present(&args->b))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "packed_b: stands in for b, but both are given");
    AK_TRY(ak_open_weights(packed, kernels, &p->kernel));
    if (args->transpose_b && !packed->was_transposed)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "transpose_b: cannot transpose packed weights; set it when packing them");
    p->b = packed->b;
    p->transpose_b = packed->was_transposed;
    p->precision = packed->precision;
    AK_TRY(ak_read_precision(args->precision, &p->precision));
    if (p->precision < packed->precision)
        return AK_FAIL(
            ATTNKIT_ERROR_ARGUMENT,
            "precision: %s is finer than the %s that packed_b was packed for; pack again",
            ak_precision_name(p->precision), ak_precision_name(packed->precision));
    return ATTNKIT_OK;
}

attnkit_status ak_gemm_check_factors(ak_gemm_problem *p, const attnkit_gemm_args *args,
                                     const ak_kernels *kernels, attnkit_tensor *product)
{
    p->a = args->a;
    p->b_index = args->b_index;
    p->transpose_a = args->transpose_a;
    p->packed = args->packed_b;
    if (p->packed) {
        AK_TRY(open_packed_b(p, args, kernels));
    } else {
        p->b = args->b;
        p->transpose_b = args->transpose_b;
        p->kernel = NULL;
        p->precision = AK_PRECISION_F32;
        AK_TRY(ak_read_precision(args->precision, &p->precision));
        AK_TRY(ak_gemm_check_b(&p->b, p->transpose_b));
    }
    return find_product_form(p, product);
}

attnkit_status ak_gemm_check_forms(ak_gemm_problem *p, const attnkit_gemm_args *args,
                                   const ak_kernels *kernels)
{
    attnkit_tensor product;
    p->out = args->out;
    p->bias = args->bias;
    AK_TRY(ak_gemm_check_matrix("out", &p->out, AK_FLOATS));
    AK_TRY(ak_gemm_check_factors(p, args, kernels, &product));
    AK_TRY(ak_check_shape("out", &p->out, product.rank, product.shape));
    AK_TRY(check_extra_input("bias", &p->bias, &p->out));
    if (!args->has_beta && !ak_is_zero(args->beta))
        return AK_FAIL(
            ATTNKIT_ERROR_ARGUMENT,
            "beta: is given without has_beta, so a beta of 0 would mean 1; set has_beta");
    p->alpha = args->has_alpha || !ak_is_zero(args->alpha) ? args->alpha : 1.0F;
    p->beta = args->has_beta ? args->beta : 1.0F;

    AK_TRY(check_step_list(args));
    p->step_count = args->epilogue_count;
    for (int32_t i = 0; i < p->step_count; i++) {
        attnkit_epilogue_step *step = &p->steps[i];
        const char *given = (const char *)args->epilogue + (size_t)i * args->epilogue_step_size;
        const step_label label = label_step(i);
        AK_TRY(ak_read_struct(label.text, step, sizeof *step, given, args->epilogue_step_size));
        AK_TRY(check_step(label.text, step, &p->out));
    }
    return ATTNKIT_OK;
}

attnkit_status ak_gemm_check_memory(ak_gemm_problem *p)
{
    attnkit_tensor packed_bytes;
    ak_operand operands[AK_MAX_OPERANDS];
    operands[0] = (ak_operand){"a", &p->a, false, NULL};
    operands[1] = (ak_operand){"b", &p->b, false, NULL};
    if (p->packed) {
        ak_view_bytes(&packed_bytes, p->packed, p->packed->bytes);
        operands[1] = (ak_operand){"packed_b", &packed_bytes, false, NULL};
    }
    operands[2] = (ak_operand){"out", &p->out, true, NULL};
    operands[3] = (ak_operand){"bias", &p->bias, false, &p->out};
    operands[4] = (ak_operand){"b_index", &p->b_index, false, NULL};
    step_label labels[ATTNKIT_MAX_EPILOGUE_STEPS];
    for (int32_t i = 0; i < p->step_count; i++) {
        labels[i] = label_step(i);
        const bool stores = ak_step_kind(p->steps[i].op) == ATTNKIT_STEP_KIND_OUTPUT;
        operands[AK_GEMM_FIXED_OPERANDS + i] =
            (ak_operand){labels[i].text, &p->steps[i].tensor, stores, stores ? NULL : &p->out};
    }
    AK_TRY(ak_check_operands(operands, AK_GEMM_FIXED_OPERANDS + p->step_count));
    return ak_present(&p->b_index) ? ak_gemm_check_index_values(p) : ATTNKIT_OK;
}
