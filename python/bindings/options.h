/* Scalar and string options. Each reader raises TypeError or ValueError, naming the argument. */
#ifndef AK_PYTHON_OPTIONS_H
#define AK_PYTHON_OPTIONS_H

#include <initializer_list>

#include "attnkit/tensor.h"
#include "contents.h"
#include "errors.h"

namespace ak
{

inline bool is_list_or_tuple(nb::handle value)
{
    return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr());
}

/* These take Python and NumPy scalars, and arrays of rank 0. A float that float32 would turn into
 * 0 or infinity is refused. */
bool to_bool(const char *name, nb::handle value);
int64_t to_int(const char *name, nb::handle value);
float to_float(const char *name, nb::handle value);

struct Choice {
    const char *text;
    int32_t value;
};

/* The value of the choice that a string names, in any letter case. */
int32_t to_choice(const char *name, nb::handle value, std::initializer_list<Choice> choices);

/* An attnkit_head_mapping. */
int32_t to_head_mapping(nb::handle head_mapping);

/* The blocks of the quantised format that a string names, for Call::input or Call::output. */
Contents to_block_format(const char *name, nb::handle format);

/* An attnkit_precision; None is the default. */
int32_t to_precision(nb::handle precision);

struct KvFormats {
    Contents k, v;
};

/* Takes None, a format's name, or a pair of those. */
KvFormats to_kv_formats(nb::handle kv_format);

} // namespace ak

#endif
