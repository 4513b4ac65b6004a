/* NumPy arrays, through NumPy's C API: DLPack and the buffer protocol cannot carry bfloat16. */
#include "framework.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <cstring>

namespace ak
{
namespace
{

/* The number that NumPy gave ml_dtypes' type, learnt from the first such argument. A result is
 * bfloat16 only if an argument was. */
int bfloat16_type = NPY_NOTYPE;

PyArrayObject *as_array(nb::handle value) { return reinterpret_cast<PyArrayObject *>(value.ptr()); }

int32_t dtype_of(PyArrayObject *array)
{
    const int type = PyArray_TYPE(array);
    switch (type) {
    case NPY_FLOAT32: return ATTNKIT_F32;
    case NPY_FLOAT16: return ATTNKIT_F16;
    case NPY_BOOL: return ATTNKIT_BOOL;
    case NPY_UINT8: return DTYPE_BYTES;
    case NPY_INT:
    case NPY_LONG:
    case NPY_LONGLONG: return PyArray_ITEMSIZE(array) == 4 ? ATTNKIT_I32 : ATTNKIT_I64;
    default: break;
    }
    if (std::strcmp(PyArray_DESCR(array)->typeobj->tp_name, "ml_dtypes.bfloat16") != 0)
        return ATTNKIT_NONE;
    bfloat16_type = type;
    return ATTNKIT_BF16;
}

/* A new reference. */
PyArray_Descr *descriptor_of(int32_t dtype)
{
    switch (dtype) {
    case ATTNKIT_F32: return PyArray_DescrFromType(NPY_FLOAT32);
    case ATTNKIT_F16: return PyArray_DescrFromType(NPY_FLOAT16);
    case ATTNKIT_BOOL: return PyArray_DescrFromType(NPY_BOOL);
    case ATTNKIT_I32: return PyArray_DescrFromType(NPY_INT32);
    case ATTNKIT_I64: return PyArray_DescrFromType(NPY_INT64);
    case ATTNKIT_BF16: return PyArray_DescrFromType(bfloat16_type);
    case DTYPE_BYTES: return PyArray_DescrFromType(NPY_UINT8);
    default:
        fail(PyExc_TypeError, "out: NumPy has no dtype for %s",
             attnkit_dtype_name(static_cast<attnkit_dtype>(dtype)));
    }
}

attnkit_tensor view_of(PyArrayObject *array, int32_t dtype)
{
    attnkit_tensor view{};
    view.data = PyArray_DATA(array);
    view.dtype = dtype;
    view.rank = PyArray_NDIM(array);
    for (int32_t axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = PyArray_DIM(array, axis);
        view.strides[axis] = PyArray_STRIDE(array, axis);
    }
    return view;
}

/* Refuses an array that means more than its memory says, as one with a mask or with units does. */
void check_subclass(const char *name, nb::handle array)
{
    if (nb::isinstance(array, nb::module_::import_("numpy.ma").attr("MaskedArray")))
        fail(PyExc_TypeError, "%s: is a masked array, whose mask would be ignored; fill it first",
             name);
    const nb::handle plain(reinterpret_cast<PyObject *>(&PyArray_Type));
    for (const char *hook : {"__array_ufunc__", "__array_function__"})
        if (!nb::getattr(array.type(), hook).is(nb::getattr(plain, hook)))
            fail(PyExc_TypeError,
                 "%s: is a %s, a subclass that redefines NumPy's functions, so attnkit cannot take "
                 "its memory for its values; pass a plain ndarray",
                 name, type_of(array));
}

class Numpy final : public Framework
{
  public:
    Description describe(const char *name, nb::handle value) const override
    {
        PyArrayObject *array = as_array(value);
        check_rank(name, PyArray_NDIM(array));
        if (!PyArray_CheckExact(value.ptr()))
            check_subclass(name, value);
        const char *obstacle = PyArray_ISBYTESWAPPED(array) ? "is not in native byte order"
                               : !PyArray_ISALIGNED(array)  ? "is not aligned to its element size"
                                                            : nullptr;
        return {view_of(array, dtype_of(array)), obstacle, PyArray_ISWRITEABLE(array) != 0};
    }

    nb::object copy(const char * /*name*/, nb::handle value) const override
    {
        PyArrayObject *array = as_array(value);
        PyArray_Descr *native = PyArray_DescrNewByteorder(PyArray_DESCR(array), NPY_NATIVE);
        if (!native)
            throw nb::python_error();
        return own(PyArray_FromArray(array, native, NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY));
    }

    nb::object allocate(const char * /*name*/, int32_t dtype, int32_t rank, const int64_t *shape,
                        attnkit_tensor &view) const override
    {
        npy_intp sizes[ATTNKIT_MAX_RANK];
        for (int32_t axis = 0; axis < rank; axis++)
            sizes[axis] = static_cast<npy_intp>(std::min<int64_t>(shape[axis], NPY_MAX_INTP));
        nb::object array = own(PyArray_Empty(rank, sizes, descriptor_of(dtype), 0));
        view = view_of(as_array(array), dtype);
        return array;
    }
};

const Numpy numpy;

/* Converts to `type`, if NumPy's own choice of dtype for the values is of one of `kinds`. */
nb::object convert(const char *name, nb::handle values, const char *kinds, const char *expected,
                   int type)
{
    check_plain_numbers(name, values);
    const nb::object found = nb::steal(PyArray_FROM_O(values.ptr()));
    if (!found.is_valid())
        fail(PyExc_ValueError, "%s: this %s does not form an array of %s", name, type_of(values),
             expected);
    PyArrayObject *array = as_array(found);
    // NumPy makes floats of an empty list.
    if (PyArray_SIZE(array) > 0 && !std::strchr(kinds, PyArray_DESCR(array)->kind))
        fail(PyExc_TypeError, "%s: dtype is %S; expected %s", name, PyArray_DESCR(array), expected);
    if (PyArray_SIZE(array) > 0 && PyArray_ISUNSIGNED(array) &&
        nb::int_(found.attr("max")()) > nb::int_(INT64_MAX))
        fail(PyExc_ValueError, "%s: has an entry that does not fit in 64 bits", name);
    return own(PyArray_CastToType(array, PyArray_DescrFromType(type), 0));
}

} // namespace

const Framework *numpy_framework(nb::handle value)
{
    return PyArray_Check(value.ptr()) ? &numpy : nullptr;
}

void import_numpy()
{
    if (_import_array() < 0)
        throw nb::python_error();
}

nb::object to_index_array(const char *name, nb::handle values)
{
    return convert(name, values, "iu", "integers", NPY_INT64);
}

nb::object to_float_array(const char *name, nb::handle values)
{
    return convert(name, values, "iuf", "numbers", NPY_FLOAT32);
}

} // namespace ak
