/* Lets Python end while a daemon thread is in a call.
 *
 * Before 3.14, Python ends a thread that asks for the GIL during shutdown by unwinding its stack.
 * That aborts the process at the first noexcept frame, and both nanobind and torch take the GIL in
 * one. So such a thread must never ask: it stops for good at the edge of the bindings instead, and
 * shutdown waits for the threads that are between two edges. It does not wait for a kernel. */
#ifndef AK_PYTHON_SHUTDOWN_H
#define AK_PYTHON_SHUTDOWN_H

#include "errors.h"

namespace ak
{

/* Called once, at import. */
void watch_for_shutdown();

/* While one lives, its thread may call into Python, NumPy and torch. Made with the GIL held. */
class UsingPython
{
  public:
    UsingPython();
    ~UsingPython();
    UsingPython(const UsingPython &) = delete;
    UsingPython &operator=(const UsingPython &) = delete;
};

/* Suspends its thread's UsingPython, and releases the GIL. */
class WithoutPython
{
  public:
    WithoutPython();
    ~WithoutPython();
    WithoutPython(const WithoutPython &) = delete;
    WithoutPython &operator=(const WithoutPython &) = delete;

  private:
    PyThreadState *state;
};

} // namespace ak

#endif
