/* Looking up torch's functions once. The handles are kept for the life of the process. */
#ifndef AK_PYTHON_TORCH_NAMES_H
#define AK_PYTHON_TORCH_NAMES_H

#include "errors.h"

namespace ak
{

inline nb::handle intern(const char *text)
{
    return own(PyUnicode_InternFromString(text)).release();
}

inline nb::handle keep(nb::object value) { return value.release(); }

/* These take a member of torch.Tensor itself, so a subclass cannot misreport its memory. */
inline nb::object get(nb::handle tensor, nb::handle property)
{
    return own(Py_TYPE(property.ptr())->tp_descr_get(property.ptr(), tensor.ptr(), nullptr));
}

inline nb::object invoke(nb::handle tensor, nb::handle method)
{
    return own(PyObject_CallOneArg(method.ptr(), tensor.ptr()));
}

inline bool holds(nb::handle predicate)
{
    return PyObject_IsTrue(own(PyObject_CallNoArgs(predicate.ptr())).ptr()) == 1;
}

} // namespace ak

#endif
