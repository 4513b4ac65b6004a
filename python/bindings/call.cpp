#include "call.h"

#include <utility>

namespace ak
{
namespace
{

const Framework *find_framework(nb::handle value)
{
    const Framework *numpy = numpy_framework(value);
    return numpy ? numpy : torch_framework(value);
}

[[noreturn]] void refuse_dtype(const char *name, nb::handle array, const char *expected)
{
    fail(PyExc_TypeError, "%s: dtype is %S; expected %s", name, nb::getattr(array, "dtype").ptr(),
         expected);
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

    bool empty = false;
    auto address_bits = static_cast<uint64_t>(reinterpret_cast<uintptr_t>(view.data));
    for (int32_t axis = 0; axis < view.rank; axis++) {
        empty = empty || view.shape[axis] == 0;
        if (axis < view.rank - 1 && view.shape[axis] > 1)
            address_bits |= static_cast<uint64_t>(view.strides[axis]);
    }
    if (!empty && stride != 1)
        bytes.obstacle = "is quantised, but its last axis is not contiguous";
    else if (!empty && address_bits % 2 != 0)
        bytes.obstacle = "is quantised, but its rows are not aligned to 2 bytes";
    if (__builtin_mul_overflow(size / block_bytes, block_values, &size))
        fail(PyExc_ValueError, "%s: the number of values in a row overflows", name);
    stride = block_bytes;
}

Description describe(const Framework &framework, const char *name, nb::handle array,
                     attnkit_dtype format)
{
    Description found = framework.describe(name, array);
    if (format == ATTNKIT_F32) {
        if (found.view.dtype != ATTNKIT_F32)
            refuse_dtype(name, array, "float32");
    } else if (format != ATTNKIT_NONE) {
        if (found.view.dtype != DTYPE_BYTES)
            refuse_dtype(name, array, "uint8, since kv_format is given");
        view_as_blocks(name, found, format);
    } else if (found.view.dtype == DTYPE_BYTES) {
        fail(PyExc_TypeError, "%s: dtype is uint8, which is only for caches with a kv_format",
             name);
    } else if (found.view.dtype == ATTNKIT_NONE) {
        refuse_dtype(name, array, "float32, float16 or bfloat16 (or bool, for a mask)");
    }
    return found;
}

} // namespace

bool is_array(nb::handle value) { return find_framework(value) != nullptr; }

const Framework &Call::framework_of(const char *name, nb::handle array)
{
    const Framework *framework = find_framework(array);
    if (!framework)
        fail(PyExc_TypeError, "%s: expected a NumPy array or a torch tensor, got %s", name,
             type_of(array));
    if (!result_framework) {
        framework->begin_call(name);
        result_framework = framework;
    }
    return *framework;
}

nb::handle Call::keep(nb::object temporary)
{
    return temporaries.emplace_back(std::move(temporary));
}

attnkit_tensor Call::input(const char *name, nb::handle array, attnkit_dtype format)
{
    if (array.is_none())
        return {};
    const Framework &framework = framework_of(name, array);
    const Description found = describe(framework, name, array, format);
    if (!found.obstacle)
        return found.view;
    return describe(framework, name, keep(framework.copy(array)), format).view;
}

attnkit_tensor Call::numbers(const char *name, nb::handle values,
                             nb::object (*convert)(const char *, nb::handle))
{
    if (values.is_none())
        return {};
    const Framework *framework = find_framework(values);
    if (!framework)
        return input(name, keep(convert(name, values)));
    const Description found = framework->describe(name, values);
    const int32_t dtype = found.view.dtype;
    const bool is_index = dtype == ATTNKIT_I32 || dtype == ATTNKIT_I64;
    if (dtype == ATTNKIT_NONE || dtype == DTYPE_BYTES || (is_index && convert == to_float_array))
        return input(name, keep(convert(name, framework->copy(values))));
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

attnkit_tensor Call::output(const char *name, nb::handle array, attnkit_dtype format)
{
    if (array.is_none())
        return {};
    const Description found = describe(framework_of(name, array), name, array, format);
    if (!found.writable)
        fail(PyExc_ValueError, "%s: is read-only", name);
    if (found.obstacle)
        fail(PyExc_ValueError, "%s: cannot be written, since it %s", name, found.obstacle);
    written.push_back(nb::borrow(array));
    return found.view;
}

attnkit_tensor Call::result(const char *name, nb::object &array, int32_t dtype, int32_t rank,
                            const int64_t *shape)
{
    if (!array.is_none())
        return output(name, array);
    // An argument is missing or has a bad size, which the library is about to report.
    if (!result_framework || dtype == ATTNKIT_NONE)
        return {};
    check_rank(name, rank);
    for (int32_t axis = 0; axis < rank; axis++)
        if (shape[axis] < 0)
            return attnkit_tensor_view(nullptr, static_cast<attnkit_dtype>(dtype), rank, shape,
                                       nullptr);
    attnkit_tensor view;
    array = result_framework->allocate(dtype, rank, shape, view);
    return view;
}

void Call::finish(attnkit_status status) const
{
    check(status, alias);
    for (const nb::object &array : written)
        find_framework(array)->mark_written(array);
}

} // namespace ak
