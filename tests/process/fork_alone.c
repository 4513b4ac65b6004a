/* A child forked from a process with one thread keeps OpenMP. Criterion has threads of its own. */
#include <sys/wait.h>
#include <unistd.h>

#include "dispatch/platform.h"

int main(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(!ak_openmp_is_usable());
    int status;
    return child < 0 || waitpid(child, &status, 0) != child || status != 0;
}
