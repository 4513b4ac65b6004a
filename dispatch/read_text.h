/* Reading Linux's small files under /proc and /sys. */
#ifndef AK_DISPATCH_READ_TEXT_H
#define AK_DISPATCH_READ_TEXT_H

#include <fcntl.h>
#include <unistd.h>

/* Without stdio, which would use the heap. The text is empty if the file cannot be read. */
static inline void ak_read_text(const char *path, char *text, size_t size)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    if (file >= 0) {
        for (ssize_t more; (more = read(file, text + length, size - 1 - length)) > 0;)
            length += (size_t)more;
        close(file);
    }
    text[length] = '\0';
}

#endif
