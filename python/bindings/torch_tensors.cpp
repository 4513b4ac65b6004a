/* torch tensors, through torch's Python interface, so that one build serves every version. */
#include "framework.h"

namespace ak
{
namespace
{

/* The handles here are kept for the life of the process. */
nb::handle intern(const char *text) { return own(PyUnicode_InternFromString(text)).release(); }
nb::handle keep(nb::object value) { return value.release(); }

nb::object get(nb::handle object, nb::handle name)
{
    return own(PyObject_GetAttr(object.ptr(), name.ptr()));
}

nb::object invoke(nb::handle object, nb::handle method)
{
    return own(PyObject_CallMethodNoArgs(object.ptr(), method.ptr()));
}

struct TorchDtype {
    int32_t dtype;
    int64_t bytes;
    nb::handle object;
};

class Torch final : public Framework
{
  public:
    explicit Torch(nb::handle torch)
        : tensor_type(keep(torch.attr("Tensor"))), strided(keep(torch.attr("strided"))),
          empty(keep(torch.attr("empty"))), is_grad_enabled(keep(torch.attr("is_grad_enabled"))),
          increment_version(keep(torch.attr("autograd").attr("graph").attr("increment_version"))),
          cpu(keep(torch.attr("device")("cpu"))),
          empty_keywords(keep(nb::make_tuple(intern("dtype"), intern("device")))),
          dtypes{{ATTNKIT_F32, 4, keep(torch.attr("float32"))},
                 {ATTNKIT_F16, 2, keep(torch.attr("float16"))},
                 {ATTNKIT_BF16, 2, keep(torch.attr("bfloat16"))},
                 {ATTNKIT_BOOL, 1, keep(torch.attr("bool"))},
                 {ATTNKIT_I32, 4, keep(torch.attr("int32"))},
                 {ATTNKIT_I64, 8, keep(torch.attr("int64"))},
                 {DTYPE_BYTES, 1, keep(torch.attr("uint8"))}}
    {
    }

    bool owns(nb::handle value) const
    {
        return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject *>(tensor_type.ptr()));
    }

    Description describe(const char *name, nb::handle tensor) const override
    {
        if (get(tensor, names.requires_grad).is(Py_True) && is_grad_enabled().is(Py_True))
            fail(PyExc_ValueError,
                 "%s: requires grad, but attnkit computes no gradients; call it under "
                 "torch.no_grad() or torch.inference_mode(), or detach the tensor",
                 name);
        const attnkit_tensor view = view_of(name, tensor);
        const char *obstacle = nullptr;
        if (invoke(tensor, names.is_neg).is(Py_True))
            obstacle = "is a lazily negated view";
        else if (reinterpret_cast<uintptr_t>(view.data) % find(view.dtype).bytes != 0)
            obstacle = "is not aligned to its element size";
        return {view, obstacle, true};
    }

    nb::object copy(nb::handle tensor) const override
    {
        return tensor.attr("clone")().attr("contiguous")();
    }

    nb::object allocate(int32_t dtype, int32_t rank, const int64_t *shape,
                        attnkit_tensor &view) const override
    {
        const nb::object sizes = own(PyTuple_New(rank));
        for (int32_t axis = 0; axis < rank; axis++)
            PyTuple_SET_ITEM(sizes.ptr(), axis, nb::int_(shape[axis]).release().ptr());
        // The device is named because the caller may have changed torch's default.
        PyObject *const arguments[] = {sizes.ptr(), find(dtype).object.ptr(), cpu.ptr()};
        nb::object tensor =
            own(PyObject_Vectorcall(empty.ptr(), arguments, 1, empty_keywords.ptr()));
        view = attnkit_tensor_view(PyLong_AsVoidPtr(invoke(tensor, names.data_ptr).ptr()),
                                   static_cast<attnkit_dtype>(dtype), rank, shape, nullptr);
        return tensor;
    }

    /* Autograd then notices if it had saved the old values. */
    void mark_written(nb::handle tensor) const override { increment_version(tensor); }

  private:
    const TorchDtype &find(int32_t dtype) const
    {
        for (const TorchDtype &known : dtypes)
            if (known.dtype == dtype)
                return known;
        return unknown;
    }

    const TorchDtype &find(nb::handle object) const
    {
        for (const TorchDtype &known : dtypes)
            if (known.object.is(object))
                return known;
        return unknown;
    }

    attnkit_tensor view_of(const char *name, nb::handle tensor) const
    {
        if (!get(tensor, names.is_cpu).is(Py_True))
            fail(PyExc_TypeError, "%s: is on device %S; expected a CPU tensor", name,
                 nb::getattr(tensor, "device").ptr());
        if (const nb::object layout = get(tensor, names.layout); !layout.is(strided))
            fail(PyExc_TypeError, "%s: layout is %S; expected a dense tensor", name, layout.ptr());
        try {
            return read_view(name, tensor);
        } catch (nb::python_error &error) {
            if (!error.matches(PyExc_RuntimeError))
                throw;
            // Nested tensors, and the wrappers of vmap and of tracing.
            nb::raise_from(error, PyExc_TypeError, "%s: has no plain strided memory", name);
        }
    }

    attnkit_tensor read_view(const char *name, nb::handle tensor) const
    {
        const TorchDtype &dtype = find(get(tensor, names.dtype));
        const nb::tuple shape(get(tensor, names.shape));
        const nb::tuple strides(invoke(tensor, names.stride));
        check_rank(name, static_cast<int64_t>(shape.size()));
        attnkit_tensor view{};
        view.data = PyLong_AsVoidPtr(invoke(tensor, names.data_ptr).ptr());
        view.dtype = dtype.dtype;
        view.rank = static_cast<int32_t>(shape.size());
        for (int32_t axis = 0; axis < view.rank; axis++) {
            view.shape[axis] = nb::cast<int64_t>(shape[axis]);
            // An axis of size 1 may have any stride, even one that would overflow.
            if (view.shape[axis] > 1)
                view.strides[axis] = nb::cast<int64_t>(strides[axis]) * dtype.bytes;
        }
        return view;
    }

    const struct {
        nb::handle data_ptr = intern("data_ptr"), dtype = intern("dtype"),
                   is_cpu = intern("is_cpu"), is_neg = intern("is_neg"), layout = intern("layout"),
                   requires_grad = intern("requires_grad"), shape = intern("shape"),
                   stride = intern("stride");
    } names{};
    const nb::handle tensor_type, strided, empty, is_grad_enabled, increment_version, cpu,
        empty_keywords;
    const TorchDtype dtypes[7];
    const TorchDtype unknown{ATTNKIT_NONE, 1, {}};
};

} // namespace

const Framework *torch_framework(nb::handle value)
{
    static const Torch *torch = nullptr; // guarded by the GIL
    if (!torch) {
        // Nothing can be a tensor until the caller has imported torch.
        const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
        if (!module.is_valid() || !nb::hasattr(value, "data_ptr"))
            return nullptr;
        torch = new Torch(module);
    }
    return torch->owns(value) ? torch : nullptr;
}

} // namespace ak
