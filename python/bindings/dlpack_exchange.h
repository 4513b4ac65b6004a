/* DLPack's C exchange API, major version 1: a table of functions on a tensor class. Reading a
 * tensor through it is far cheaper than reading its attributes. Older versions of torch lack it. */
#ifndef AK_PYTHON_DLPACK_EXCHANGE_H
#define AK_PYTHON_DLPACK_EXCHANGE_H

#include <nanobind/ndarray.h>

#include "errors.h"

namespace ak
{

/* Describes a tensor without owning it. Returns 0, or sets a Python error. */
using DlpackReader = int (*)(void *tensor, nb::dlpack::dltensor *description);

/* Null if the class has no such table. */
inline DlpackReader find_dlpack_reader(nb::handle tensor_type)
{
    struct Table {
        uint32_t major_version, minor_version;
        void *previous_table, *allocate, *export_owned, *import_owned;
        DlpackReader read;
    };
    const char *const name = "dlpack_exchange_api";
    const nb::object capsule = nb::getattr(tensor_type, "__dlpack_c_exchange_api__", nb::none());
    if (!PyCapsule_IsValid(capsule.ptr(), name))
        return nullptr;
    const auto *table = static_cast<const Table *>(PyCapsule_GetPointer(capsule.ptr(), name));
    return table->major_version == 1 ? table->read : nullptr;
}

} // namespace ak

#endif
