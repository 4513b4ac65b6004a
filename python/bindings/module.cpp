/* The extension module attnkit._core. */
#include "call.h"
#include "families.h"

namespace
{

const char *isa()
{
    const attnkit_isa chosen = attnkit_context_isa(nullptr);
    ak::check(chosen == ATTNKIT_ISA_DEFAULT ? ATTNKIT_ERROR_ARGUMENT : ATTNKIT_OK);
    return attnkit_isa_name(chosen);
}

int32_t get_num_threads()
{
    const int32_t threads = attnkit_context_threads(nullptr);
    ak::check(threads == 0 ? ATTNKIT_ERROR_ARGUMENT : ATTNKIT_OK);
    return threads;
}

void set_num_threads(nb::handle n)
{
    const int64_t threads = ak::to_int("n", n);
    if (threads < 0 || threads > ATTNKIT_MAX_THREADS)
        ak::fail(PyExc_ValueError, "n: %S threads is out of the range 0 (the default) to %d",
                 n.ptr(), ATTNKIT_MAX_THREADS);
    ak::check(attnkit_set_num_threads(static_cast<int32_t>(threads)));
}

} // namespace

NB_MODULE(_core, module)
{
    ak::import_numpy();
    module.def("version", attnkit_version);
    module.def("isa", isa);
    module.def("get_num_threads", get_num_threads);
    ak::define(module, "set_num_threads", set_num_threads);

    ak::bind_attention(module);
    ak::bind_gemm(module);
    ak::bind_layout(module);
    ak::bind_linear(module);
    ak::bind_serving(module);
}
