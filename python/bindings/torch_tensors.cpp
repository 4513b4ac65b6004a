/* torch tensors. Nothing links against torch, so one build serves every version of it. */
#include "dlpack_exchange.h"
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

/* Null in the versions of torch that no longer have a tracer. */
nb::handle find_is_tracing(nb::handle torch)
{
    const nb::object jit = nb::getattr(torch, "jit", nb::none());
    return nb::hasattr(jit, "trace") ? keep(jit.attr("is_tracing")) : nb::handle();
}

using Code = nb::dlpack::dtype_code;

struct TorchDtype {
    int32_t dtype;
    Code code;
    int64_t bytes;
    nb::handle object;
};

void set_axis(attnkit_tensor &view, int32_t axis, int64_t size, int64_t stride,
              const TorchDtype &dtype)
{
    view.shape[axis] = size;
    // Only a stride that is never taken can overflow.
    if (__builtin_mul_overflow(stride, dtype.bytes, &view.strides[axis]))
        view.strides[axis] = 0;
}

class Torch final : public Framework
{
  public:
    explicit Torch(nb::handle torch)
        : tensor_type(keep(torch.attr("Tensor"))), strided(keep(torch.attr("strided"))),
          empty(keep(torch.attr("empty"))), is_grad_enabled(keep(torch.attr("is_grad_enabled"))),
          increment_version(keep(torch.attr("autograd").attr("graph").attr("increment_version"))),
          is_tracing(find_is_tracing(torch)), cpu(keep(torch.attr("device")("cpu"))),
          empty_keywords(keep(nb::make_tuple(intern("dtype"), intern("device")))),
          read_dlpack(find_dlpack_reader(tensor_type)),
          dtypes{{ATTNKIT_F32, Code::Float, 4, keep(torch.attr("float32"))},
                 {ATTNKIT_F16, Code::Float, 2, keep(torch.attr("float16"))},
                 {ATTNKIT_BF16, Code::Bfloat, 2, keep(torch.attr("bfloat16"))},
                 {ATTNKIT_BOOL, Code::Bool, 1, keep(torch.attr("bool"))},
                 {ATTNKIT_I32, Code::Int, 4, keep(torch.attr("int32"))},
                 {ATTNKIT_I64, Code::Int, 8, keep(torch.attr("int64"))},
                 {DTYPE_BYTES, Code::UInt, 1, keep(torch.attr("uint8"))}}
    {
    }

    bool owns(nb::handle value) const
    {
        return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject *>(tensor_type.ptr()));
    }

    void begin_call(const char *name) const override
    {
        // A trace would record the result's allocation, but not the call that fills it.
        if (is_tracing.is_valid() && is_tracing().is(Py_True))
            fail(PyExc_TypeError, "%s: is being traced, but torch.jit.trace cannot record attnkit",
                 name);
    }

    Description describe(const char *name, nb::handle tensor) const override
    {
        if (get(tensor, names.requires_grad).is(Py_True) && is_grad_enabled().is(Py_True))
            fail(PyExc_ValueError,
                 "%s: requires grad, but attnkit computes no gradients; call it under "
                 "torch.no_grad() or torch.inference_mode(), or detach the tensor",
                 name);
        attnkit_tensor view{};
        if (!view_quickly(tensor, view))
            view = view_of(name, tensor);
        // A view of freed storage, or of none, reports its offset as its address.
        const int64_t bytes = find(view.dtype).bytes;
        const auto offset = nb::cast<uint64_t>(invoke(tensor, names.storage_offset));
        if (reinterpret_cast<uintptr_t>(view.data) == offset * bytes)
            view.data = nullptr;
        const char *obstacle = nullptr;
        if (invoke(tensor, names.is_neg).is(Py_True))
            obstacle = "is a lazily negated view";
        else if (reinterpret_cast<uintptr_t>(view.data) % bytes != 0)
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
        // torch parses sizes faster one by one than as a tuple, which only rank 0 needs.
        nb::object sizes[ATTNKIT_MAX_RANK] = {nb::tuple()};
        for (int32_t axis = 0; axis < rank; axis++)
            sizes[axis] = nb::int_(shape[axis]);
        PyObject *arguments[ATTNKIT_MAX_RANK + 2];
        size_t count = 0;
        for (const nb::object &size : sizes)
            if (size.is_valid())
                arguments[count++] = size.ptr();
        arguments[count] = find(dtype).object.ptr();
        arguments[count + 1] = cpu.ptr(); // the caller may have changed torch's default device
        nb::object tensor =
            own(PyObject_Vectorcall(empty.ptr(), arguments, count, empty_keywords.ptr()));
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

    const TorchDtype &find(nb::dlpack::dtype type) const
    {
        for (const TorchDtype &known : dtypes)
            if (static_cast<uint8_t>(known.code) == type.code && known.bytes * 8 == type.bits)
                return known;
        return unknown;
    }

    /* Views a plain, dense CPU tensor. False for the rest: view_of takes or explains those. */
    bool view_quickly(nb::handle tensor, attnkit_tensor &view) const
    {
        if (!read_dlpack || !tensor.type().is(tensor_type))
            return false;
        nb::dlpack::dltensor found;
        if (read_dlpack(tensor.ptr(), &found) != 0) {
            PyErr_Clear();
            return false;
        }
        if (found.device.device_type != nb::device::cpu::value || !found.data ||
            found.ndim > ATTNKIT_MAX_RANK)
            return false;
        const TorchDtype &dtype = find(found.dtype);
        view.data = static_cast<char *>(found.data) + found.byte_offset;
        view.dtype = dtype.dtype;
        view.rank = found.ndim;
        for (int32_t axis = 0; axis < view.rank; axis++)
            set_axis(view, axis, found.shape[axis], found.strides[axis], dtype);
        return true;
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
            // Nested tensors, and the wrappers of torch.func.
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
        for (int32_t axis = 0; axis < view.rank; axis++)
            set_axis(view, axis, nb::cast<int64_t>(shape[axis]), nb::cast<int64_t>(strides[axis]),
                     dtype);
        return view;
    }

    const struct {
        nb::handle data_ptr = intern("data_ptr"), dtype = intern("dtype"),
                   is_cpu = intern("is_cpu"), is_neg = intern("is_neg"), layout = intern("layout"),
                   requires_grad = intern("requires_grad"), shape = intern("shape"),
                   storage_offset = intern("storage_offset"), stride = intern("stride");
    } names{};
    const nb::handle tensor_type, strided, empty, is_grad_enabled, increment_version, is_tracing,
        cpu, empty_keywords;
    const DlpackReader read_dlpack;
    const TorchDtype dtypes[7];
    const TorchDtype unknown{ATTNKIT_NONE, Code::UInt, 1, {}};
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
