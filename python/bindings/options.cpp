#include "options.h"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <string>

#include "framework.h"

namespace ak
{

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static void check_nested_numbers(const char *name, nb::handle value, int depth)
{
    if (PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr()))
        return;
    if (is_list_or_tuple(value)) {
        check_rank(name, depth + 1);
        for (const nb::handle item : nb::tuple(value))
            check_nested_numbers(name, item, depth + 1);
    } else if (const Framework *framework = find_framework(value)) {
        framework->begin_call(name);
        framework->describe(name, value);
    }
}

void check_plain_numbers(const char *name, nb::handle value)
{
    check_nested_numbers(name, value, 0);
}

bool to_bool(const char *name, nb::handle value)
{
    if (PyBool_Check(value.ptr()))
        return value.is(Py_True);
    check_plain_numbers(name, value);
    // The truth of a string or a list says nothing of what was meant.
    const int truth = PyNumber_Check(value.ptr()) && !PyUnicode_Check(value.ptr())
                          ? PyObject_IsTrue(value.ptr())
                          : -1;
    if (truth < 0)
        fail(PyExc_TypeError, "%s: expected a bool, got %s", name, type_of(value));
    return truth != 0;
}

int64_t to_int(const char *name, nb::handle value)
{
    check_plain_numbers(name, value);
    const nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
    if (!integer.is_valid() || PyBool_Check(value.ptr()))
        fail(PyExc_TypeError, "%s: expected an integer, got %s", name, type_of(value));
    int overflow = 0;
    const long long result = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
    if (overflow)
        fail(PyExc_ValueError, "%s: does not fit in 64 bits", name);
    return result;
}

/* An object that has only __float__ counts as true, whatever its value. */
static bool is_nonzero_number(nb::handle value)
{
    return !PyFloat_CheckExact(value.ptr()) && nb::hasattr(value, "__bool__") &&
           PyObject_IsTrue(value.ptr()) == 1;
}

float to_float(const char *name, nb::handle value)
{
    check_plain_numbers(name, value);
    const double wide = PyFloat_AsDouble(value.ptr());
    if (wide == -1.0 && PyErr_Occurred()) {
        if (PyErr_ExceptionMatches(PyExc_OverflowError))
            fail(PyExc_ValueError, "%s: is out of float32's range", name);
        fail(PyExc_TypeError, "%s: expected a number, got %s", name, type_of(value));
    }
    const auto result = static_cast<float>(wide);
    if (std::isinf(result) && !std::isinf(wide))
        fail(PyExc_ValueError, "%s: %R is out of float32's range", name, value.ptr());
    // The kernels take a subnormal for 0, and 0 often means that the option is absent. A Decimal
    // or a long double may be too small even for `wide`.
    if (std::fabs(result) < FLT_MIN && (wide != 0 || is_nonzero_number(value)))
        fail(PyExc_ValueError,
             "%s: %R is too small for float32, and would act as 0; pass 0 if that is meant, or at "
             "least 1.2e-38",
             name, value.ptr());
    return result;
}

int32_t to_choice(const char *name, nb::handle value, std::initializer_list<Choice> choices)
{
    if (!PyUnicode_Check(value.ptr()))
        fail(PyExc_TypeError, "%s: expected a string, got %s", name, type_of(value));
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(value.ptr(), &length);
    if (!text)
        throw nb::python_error();
    for (const Choice &choice : choices)
        if (std::strlen(choice.text) == static_cast<size_t>(length) &&
            PyOS_stricmp(text, choice.text) == 0)
            return choice.value;

    std::string known;
    for (const Choice &choice : choices)
        known.append(known.empty() ? "" : ", ").append(choice.text);
    fail(PyExc_ValueError, "%s: %R is not one of %s", name, value.ptr(), known.c_str());
}

int32_t to_head_mapping(nb::handle head_mapping)
{
    return to_choice("head_mapping", head_mapping,
                     {{"grouped", ATTNKIT_HEADS_GROUPED}, {"tiled", ATTNKIT_HEADS_TILED}});
}

Contents to_block_format(const char *name, nb::handle format)
{
    const int32_t chosen = to_choice(name, format,
                                     {{"q8_0", ATTNKIT_Q8_0},
                                      {"q4_0", ATTNKIT_Q4_0},
                                      {"q5_0", ATTNKIT_Q5_0},
                                      {"q4_K", ATTNKIT_Q4_K},
                                      {"q5_K", ATTNKIT_Q5_K},
                                      {"q6_K", ATTNKIT_Q6_K}});
    return blocks_of(static_cast<attnkit_dtype>(chosen));
}

int32_t to_precision(nb::handle precision)
{
    if (precision.is_none())
        return ATTNKIT_PRECISION_DEFAULT;
    return to_choice("precision", precision,
                     {{"f32", ATTNKIT_PRECISION_F32},
                      {"f16", ATTNKIT_PRECISION_F16},
                      {"bf16", ATTNKIT_PRECISION_BF16},
                      {"int8", ATTNKIT_PRECISION_INT8}});
}

static Contents to_kv_format(nb::handle format)
{
    if (format.is_none())
        return {ATTNKIT_NONE, FLOATS.dtypes, "a quantised cache needs its kv_format"};
    const int32_t chosen =
        to_choice("kv_format", format, {{"q8_0", ATTNKIT_Q8_0}, {"q4_0", ATTNKIT_Q4_0}});
    return {static_cast<attnkit_dtype>(chosen), "uint8, since kv_format is given", nullptr};
}

KvFormats to_kv_formats(nb::handle kv_format)
{
    if (!is_list_or_tuple(kv_format)) {
        const Contents both = to_kv_format(kv_format);
        return {both, both};
    }
    if (nb::len(kv_format) != 2)
        fail(PyExc_ValueError, "kv_format: has %zu entries; expected one format or a pair",
             nb::len(kv_format));
    return {to_kv_format(kv_format[0]), to_kv_format(kv_format[1])};
}

} // namespace ak
