/* One operator call from Python: arrays become views, results are allocated, and the operator runs
 * without the GIL. attention.cpp shows the pattern.
 *
 * A binding checks only what C cannot see, and leaves ranks, shapes and dtypes to the library's
 * messages. Sizes past a view's rank read as 0, so a result's shape can be worked out from
 * arguments that the library is about to refuse. */
#ifndef AK_PYTHON_CALL_H
#define AK_PYTHON_CALL_H

#include <initializer_list>
#include <vector>

#include "attnkit/attnkit.h"
#include "framework.h"
#include "options.h"
#include "shutdown.h"

namespace ak
{

/* Whether `value` is a NumPy array or a torch tensor. */
bool is_array(nb::handle value);

/* In every method, None gives an absent view, and `name` is for messages. A view is valid while
 * both the Call and the object that it was made from live. */
class Call
{
  public:
    /* Messages name `renamed` as Python does. */
    explicit Call(Alias renamed = {}) : alias(renamed) {}

    /* An array that is read. It is copied only if its memory does not hold its values in native,
     * aligned form. The first array given to a Call sets the kind of its results. */
    attnkit_tensor input(const char *name, nb::handle array, const Contents &contents = FLOATS);

    /* Inputs that may also be numbers, nested sequences, or arrays of any integer dtype (indices)
     * or any real one (floats). A number has rank 0. */
    attnkit_tensor indices(const char *name, nb::handle values);
    attnkit_tensor floats(const char *name, nb::handle values);

    /* An array of the caller's that is written. */
    attnkit_tensor output(const char *name, nb::handle array, const Contents &contents = FLOATS);

    /* output(name, array), unless `array` is None: then it becomes a new array, not initialised. */
    attnkit_tensor result(const char *name, nb::object &array, int32_t dtype, int32_t rank,
                          const int64_t *shape, const Contents &contents = FLOATS);
    attnkit_tensor result(const char *name, nb::object &array, int32_t dtype,
                          std::initializer_list<int64_t> shape, const Contents &contents = FLOATS)
    {
        return result(name, array, dtype, static_cast<int32_t>(shape.size()), shape.begin(),
                      contents);
    }

    /* Runs `operation`, which returns a status, without the GIL. Raises if it fails. */
    template <typename Operation> void run(Operation operation)
    {
        attnkit_status status = ATTNKIT_OK;
        {
            const WithoutPython unlocked;
            status = operation();
        }
        finish(status);
    }

    /* Runs an operator on the default context. Sets `struct_size`. */
    template <typename Args>
    void run(attnkit_status (*operation)(attnkit_context *, const Args *), Args &args)
    {
        args.struct_size = sizeof args;
        run([&] { return operation(nullptr, &args); });
    }

  private:
    void begin(const Framework &framework, const char *name);
    const Framework &framework_of(const char *name, nb::handle array);
    attnkit_tensor numbers(const char *name, nb::handle values,
                           nb::object (*convert)(const char *, nb::handle));
    nb::handle keep(nb::object temporary);
    void finish(attnkit_status status) const;

    const UsingPython using_python; /* first, so that it outlives the objects below */
    Alias alias;
    const Framework *latest_framework = nullptr;
    const Framework *result_framework = nullptr;
    std::vector<nb::object> temporaries;
    std::vector<nb::object> written;
};

} // namespace ak

#endif
