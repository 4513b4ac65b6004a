/* Validation of a GEMM call. */
#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"
#include "ops/gemm/problem.h"
#include "ops/gemm/weights.h"

_Static_assert(sizeof(attnkit_gemm_args) == 4 * sizeof(attnkit_tensor) + 48, "implicit padding");
_Static_assert(sizeof(attnkit_epilogue_step) == sizeof(attnkit_tensor) + 8, "implicit padding");

/* a, b or its packed bytes, out and bias. */
enum { FIXED_OPERANDS = 4 };

typedef struct {
    char text[sizeof "epilogue[99]"];
} step_label;

const char *attnkit_step_name(attnkit_step_op op)
{
    static const char *const names[] = {
        "unknown",   "add",  "sub",     "mul",      "div",  "max", "min", "pow",   "relu", "gelu",
        "gelu_tanh", "silu", "sigmoid", "softplus", "tanh", "exp", "erf", "floor", "store"};
    return names[(uint32_t)op < AK_COUNT_OF(names) ? op : 0];
}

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

attnkit_status ak_gemm_check_matrix(const char *name, const attnkit_tensor *t)
{
    AK_TRY(ak_check_form(name, t, AK_FLOATS, AK_ANY_RANK));
    if (t->rank < 2)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: rank is %" PRId32 "; expected 2 or more", name,
                       t->rank);
    return ATTNKIT_OK;
}

attnkit_status ak_gemm_read_args(attnkit_gemm_args *copy, const void *given)
{
    AK_TRY(ak_read_args("args", copy, sizeof *copy, given));
    AK_TRY(ak_check_reserved(copy->reserved, sizeof copy->reserved));
    AK_TRY(ak_gemm_check_matrix("a", &copy->a));
    return ak_gemm_check_matrix("out", &copy->out);
}

/* Counting from the last axis, which is 1. A missing axis has size 1. */
static int64_t size_from_end(const attnkit_tensor *t, int32_t place)
{
    return place <= t->rank ? t->shape[t->rank - place] : 1;
}

static attnkit_status check_product_shape(const ak_gemm_problem *p)
{
    if (size_from_end(&p->b, 2) != size_from_end(&p->a, 1))
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "b: inner size K %" PRId64 " differs from a's %" PRId64,
                       size_from_end(&p->b, 2), size_from_end(&p->a, 1));
    const int32_t rank = (int32_t)ak_max(p->a.rank, p->b.rank);
    int64_t shape[ATTNKIT_MAX_RANK];
    shape[rank - 1] = size_from_end(&p->b, 1);
    shape[rank - 2] = size_from_end(&p->a, 2);
    for (int32_t place = 3; place <= rank; place++) {
        const int64_t of_a = size_from_end(&p->a, place);
        const int64_t of_b = size_from_end(&p->b, place);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return AK_FAIL(ATTNKIT_ERROR_SHAPE, "b: batch %s does not broadcast with a's %s",
                           ak_format_shape(p->b.rank - 2, p->b.shape).text,
                           ak_format_shape(p->a.rank - 2, p->a.shape).text);
        shape[rank - place] = of_a == 1 ? of_b : of_a;
    }
    return ak_check_shape("out", &p->out, rank, shape);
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
    if (step->op < ATTNKIT_STEP_ADD || step->op > ATTNKIT_STEP_STORE)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: unknown step %" PRId32, name, step->op);
    if (step->op == ATTNKIT_STEP_STORE) {
        AK_TRY(ak_check_form(name, &step->tensor, AK_FLOATS, AK_ANY_RANK));
        return ak_check_shape(name, &step->tensor, out->rank, out->shape);
    }
    if (!ak_step_is_binary(step->op) && ak_present(&step->tensor))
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
    /* No version's step is shorter than this one's, so a smaller size is a mistake. */
    if (args->epilogue_step_size < sizeof(attnkit_epilogue_step))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "epilogue_step_size: is %" PRIu32 "; expected the size of a step (%u)",
                       args->epilogue_step_size, (unsigned)sizeof(attnkit_epilogue_step));
    return ATTNKIT_OK;
}

/* Sets p->b, and for packed weights the view `bytes` of all their memory. */
static attnkit_status check_b(ak_gemm_problem *p, attnkit_tensor *bytes,
                              const attnkit_gemm_args *args, attnkit_isa isa)
{
    p->b_is_packed = args->packed_b;
    if (p->b_is_packed && ak_present(&args->b))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "packed_b: stands in for b, but both are given");
    if (p->b_is_packed)
        return ak_open_weights(args->packed_b, isa, args->transpose_b, &p->b, bytes);
    p->b = args->b;
    AK_TRY(ak_gemm_check_matrix("b", &p->b));
    if (args->transpose_b)
        ak_gemm_transpose(&p->b);
    return ATTNKIT_OK;
}

attnkit_status ak_gemm_check(ak_gemm_problem *p, const attnkit_gemm_args *args, attnkit_isa isa)
{
    attnkit_tensor packed_bytes;
    p->a = args->a;
    p->out = args->out;
    p->bias = args->bias;
    if (args->transpose_a)
        ak_gemm_transpose(&p->a);
    AK_TRY(check_b(p, &packed_bytes, args, isa));
    AK_TRY(check_product_shape(p));
    AK_TRY(check_extra_input("bias", &p->bias, &p->out));
    AK_TRY(check_step_list(args));

    ak_operand operands[FIXED_OPERANDS + ATTNKIT_MAX_EPILOGUE_STEPS];
    operands[0] = (ak_operand){"a", &p->a, false, NULL};
    operands[1] = p->b_is_packed ? (ak_operand){"packed_b", &packed_bytes, false, NULL}
                                 : (ak_operand){"b", &p->b, false, NULL};
    operands[2] = (ak_operand){"out", &p->out, true, NULL};
    operands[3] = (ak_operand){"bias", &p->bias, false, &p->out};
    step_label labels[ATTNKIT_MAX_EPILOGUE_STEPS];
    p->step_count = args->epilogue_count;
    for (int32_t i = 0; i < p->step_count; i++) {
        attnkit_epilogue_step *step = &p->steps[i];
        const char *given = (const char *)args->epilogue + (size_t)i * args->epilogue_step_size;
        labels[i] = label_step(i);
        AK_TRY(ak_read_struct(labels[i].text, step, sizeof *step, given, args->epilogue_step_size));
        AK_TRY(check_step(labels[i].text, step, &p->out));
        const bool stores = step->op == ATTNKIT_STEP_STORE;
        operands[FIXED_OPERANDS + i] =
            (ak_operand){labels[i].text, &step->tensor, stores, stores ? NULL : &p->out};
    }
    AK_TRY(ak_check_operands(operands, FIXED_OPERANDS + p->step_count));

    p->alpha = args->has_alpha || !ak_is_zero(args->alpha) ? args->alpha : 1.0F;
    p->beta = args->has_beta || !ak_is_zero(args->beta) ? args->beta : 1.0F;
    if (p->beta == 0)
        p->bias.dtype = ATTNKIT_NONE;
    return ATTNKIT_OK;
}
