#include "call.h"

#include <algorithm>
#include <utility>

namespace ak
{
namespace
{

[[noreturn]] void refuse_dtype(const char *name, nb::handle array, int32_t dtype,
                               const Contents &contents)
{
    const bool has_advice = dtype == DTYPE_BYTES && contents.about_uint8;
    fail(PyExc_TypeError, "%s: dtype is %S; expected %s%s%s", name,
         nb::getattr(array, "dtype").ptr(), contents.dtypes, has_advice ? "; " : "",
         has_advice ? contents.about_uint8 : "");
}

/* Turns a view of bytes into one of quantised blocks. */
void view_as_blocks(const char *name, Description &bytes, attnkit_dtype format)
{
    attnkit_tensor &view = bytes.view;
    view.dtype = format;
    if (view.rank == 0)
        return;
    const int64_t block_values = attnkit_dtype_block_values(format);
    const int64_t block_bytes = attnkit_dtype_bytes(format, block_values);
    int64_t &size = view.shape[view.rank - 1];
    int64_t &stride = view.strides[view.rank - 1];
    if (size % block_bytes != 0)
        fail(PyExc_ValueError, "%s: a row of %lld bytes is no multiple of the %s block of %d bytes",
             name, static_cast<long long>(size), attnkit_dtype_name(format),
             static_cast<int>(block_bytes));

    const bool is_contiguous = stride == 1;
    if (__builtin_mul_overflow(size / block_bytes, block_values, &size))
        fail(PyExc_ValueError, "%s: the number of values in a row overflows", name);
    stride = block_bytes;
    if (!is_contiguous && std::count(view.shape, view.shape + view.rank, 0) == 0)
        bytes.obstacle = "is quantised, but its last axis is not contiguous";
    else if (!attnkit_tensor_is_aligned(view))
        bytes.obstacle = "is quantised, but its rows are not aligned as its blocks need";
}

Description describe(const Framework &framework, const char *name, nb::handle array,
                     const Contents &contents)
{
    Description found = framework.describe(name, array);
    const int32_t dtype = found.view.dtype;
    const bool is_quantised = contents.format != ATTNKIT_NONE && contents.format != ATTNKIT_F32;
    const bool fits = is_quantised ? dtype == DTYPE_BYTES
                      : contents.format == ATTNKIT_F32
                          ? dtype == ATTNKIT_F32
                          : dtype != DTYPE_BYTES && dtype != ATTNKIT_NONE;
    if (!fits)
        refuse_dtype(name, array, dtype, contents);
    if (is_quantised)
        view_as_blocks(name, found, contents.format);
    return found;
}

} // namespace

bool is_array(nb::handle value) { return find_framework(value) != nullptr; }

void Call::begin(const Framework &framework, const char *name)
{
    if (&framework != latest_framework)
        framework.begin_call(name);
    latest_framework = &framework;
}

const Framework &Call::framework_of(const char *name, nb::handle array)
{
    const Framework *framework = find_framework(array);
    if (!framework)
        fail(PyExc_TypeError, "%s: expected a NumPy array or a torch tensor, got %s", name,
             type_of(array));
    begin(*framework, name);
    if (!result_framework)
        result_framework = framework;
    return *framework;
}

nb::handle Call::keep(nb::object temporary)
{
    return temporaries.emplace_back(std::move(temporary));
}

attnkit_tensor Call::input(const char *name, nb::handle array, const Contents &contents)
{
    if (array.is_none())
        return {};
    const Framework &framework = framework_of(name, array);
    const Description found = describe(framework, name, array, contents);
    if (!found.obstacle)
        return found.view;
    return describe(framework, name, keep(framework.copy(name, array)), contents).view;
}

attnkit_tensor Call::numbers(const char *name, nb::handle values,
                             nb::object (*convert)(const char *, nb::handle))
{
    if (values.is_none())
        return {};
    const Framework *framework = find_framework(values);
    if (!framework)
        return input(name, keep(convert(name, values)));
    begin(*framework, name);
    const Description found = framework->describe(name, values);
    const int32_t dtype = found.view.dtype;
    const bool is_index = dtype == ATTNKIT_I32 || dtype == ATTNKIT_I64;
    if (dtype == ATTNKIT_NONE || dtype == DTYPE_BYTES || (is_index && convert == to_float_array))
        return input(name, keep(convert(name, framework->copy(name, values))));
    return found.obstacle ? input(name, values) : found.view;
}

attnkit_tensor Call::indices(const char *name, nb::handle values)
{
    return numbers(name, values, to_index_array);
}

attnkit_tensor Call::floats(const char *name, nb::handle values)
{
    return numbers(name, values, to_float_array);
}

attnkit_tensor Call::output(const char *name, nb::handle array, const Contents &contents)
{
    if (array.is_none())
        return {};
    const Description found = describe(framework_of(name, array), name, array, contents);
    if (!found.writable)
        fail(PyExc_ValueError, "%s: is read-only", name);
    if (found.obstacle)
        fail(PyExc_ValueError, "%s: cannot be written, since it %s", name, found.obstacle);
    written.push_back(nb::borrow(array));
    return found.view;
}

attnkit_tensor Call::result(const char *name, nb::object &array, int32_t dtype, int32_t rank,
                            const int64_t *shape, const Contents &contents)
{
    if (!array.is_none())
        return output(name, array, contents);
    // An argument is missing or has a bad size, which the library is about to report.
    if (!result_framework || dtype == ATTNKIT_NONE)
        return {};
    check_rank(name, rank);
    for (int32_t axis = 0; axis < rank; axis++)
        if (shape[axis] < 0)
            return attnkit_tensor_view(nullptr, static_cast<attnkit_dtype>(dtype), rank, shape,
                                       nullptr);
    attnkit_tensor view;
    array = result_framework->allocate(name, dtype, rank, shape, view);
    return view;
}

void Call::finish(attnkit_status status) const
{
    check(status, alias);
    for (const nb::object &array : written)
        find_framework(array)->mark_written(array);
}

} // namespace ak
