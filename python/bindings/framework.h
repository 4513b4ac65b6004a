/* What the bindings need of an array library: NumPy or torch. */
#ifndef AK_PYTHON_FRAMEWORK_H
#define AK_PYTHON_FRAMEWORK_H

#include "attnkit/tensor.h"
#include "errors.h"

namespace ak
{

/* Marks a view of a uint8 array, which only a kv_format gives a meaning. Never reaches C. */
constexpr int32_t DTYPE_BYTES = -1;

/* An array's memory, as the library would see it. */
struct Description {
    attnkit_tensor view;  /* its dtype is ATTNKIT_NONE if the library has no such dtype */
    const char *obstacle; /* why the memory cannot be used as it lies, or null; a copy can be */
    bool writable;
};

class Framework
{
  public:
    /* Runs before a call's first array of this kind, `name`, is read. Raises to refuse the call. */
    virtual void begin_call(const char * /*name*/) const {}

    /* Raises for an array that not even a copy would make usable. */
    virtual Description describe(const char *name, nb::handle array) const = 0;

    /* A contiguous, aligned copy in native byte order. */
    virtual nb::object copy(const char *name, nb::handle array) const = 0;

    /* A new contiguous array, not initialised, and its view. `dtype` is not quantised. */
    virtual nb::object allocate(const char *name, int32_t dtype, int32_t rank, const int64_t *shape,
                                attnkit_tensor &view) const = 0;

    /* Tells the framework that the array's values changed behind its back. */
    virtual void mark_written(nb::handle /*array*/) const {}

  protected:
    ~Framework() = default;
};

/* Each is null unless `value` is one of its arrays. torch is never imported from here. */
const Framework *numpy_framework(nb::handle value);
const Framework *torch_framework(nb::handle value);

inline const Framework *find_framework(nb::handle value)
{
    const Framework *numpy = numpy_framework(value);
    return numpy ? numpy : torch_framework(value);
}

/* For a value that is about to be read as plain numbers: if it is an array, or a list with arrays
 * in it, raises where that would lose something, such as a mask or a gradient. */
void check_plain_numbers(const char *name, nb::handle value);

/* Loads NumPy's C API, before any other use of it. */
void import_numpy();

/* NumPy arrays of int64 and of float32, from numbers, nested sequences or arrays. */
nb::object to_index_array(const char *name, nb::handle values);
nb::object to_float_array(const char *name, nb::handle values);

inline void check_rank(const char *name, int64_t rank)
{
    if (rank > ATTNKIT_MAX_RANK)
        fail(PyExc_ValueError, "%s: rank is %d; the limit is %d", name, static_cast<int>(rank),
             ATTNKIT_MAX_RANK);
}

} // namespace ak

#endif
