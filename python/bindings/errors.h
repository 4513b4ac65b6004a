/* Raising Python exceptions. Messages read "argument: what is wrong", as the library's do. */
#ifndef AK_PYTHON_ERRORS_H
#define AK_PYTHON_ERRORS_H

#include <nanobind/nanobind.h>

#include "attnkit/status.h"

namespace nb = nanobind;

namespace ak
{

/* Raises `type`, such as PyExc_ValueError. The format is PyErr_Format's: %R is an object's repr. */
template <typename... Values>
[[noreturn]] void fail(PyObject *type, const char *format, Values... values)
{
    PyErr_Format(type, format, values...);
    throw nb::python_error();
}

/* An argument that has another name in C. */
struct Alias {
    const char *in_c, *in_python;
};

/* Raises the library's message unless `status` is OK. */
inline void check(attnkit_status status, Alias alias = {})
{
    if (status == ATTNKIT_OK)
        return;
    PyObject *type = status == ATTNKIT_ERROR_DTYPE    ? PyExc_TypeError
                     : status == ATTNKIT_ERROR_MEMORY ? PyExc_MemoryError
                                                      : PyExc_ValueError;
    nb::object message = nb::str(attnkit_last_error());
    if (alias.in_c)
        message = message.attr("replace")(alias.in_c, alias.in_python);
    fail(type, "%S", message.ptr());
}

/* Owns the new reference that a C API function returned, or raises that function's error. */
inline nb::object own(PyObject *result)
{
    if (!result)
        throw nb::python_error();
    return nb::steal(result);
}

inline const char *type_of(nb::handle value) { return Py_TYPE(value.ptr())->tp_name; }

} // namespace ak

#endif
