# What the toolchain files share. Each sets `triple` and `qemu` first.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${triple}-gcc)
set(CMAKE_CXX_COMPILER ${triple}-g++)

# The PATH type makes a relative -D value absolute. try_compile reads this file again without the
# cache, so the value has to be forwarded.
set(ATTNKIT_SYSROOT "" CACHE PATH "The target's libraries and headers")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ATTNKIT_SYSROOT)
if(NOT IS_DIRECTORY "${ATTNKIT_SYSROOT}/usr/include")
  message(FATAL_ERROR "Pass -DATTNKIT_SYSROOT=DIR; scripts/make-sysroot makes such a folder")
endif()
set(CMAKE_SYSROOT "${ATTNKIT_SYSROOT}")

# Programs come from the host, everything else from the sysroot alone.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_PATH} "")
string(JOIN : pkg_config_folders "${CMAKE_SYSROOT}/usr/local/lib/pkgconfig"
  "${CMAKE_SYSROOT}/usr/lib/${triple}/pkgconfig" "${CMAKE_SYSROOT}/usr/lib/pkgconfig")
set(ENV{PKG_CONFIG_LIBDIR} "${pkg_config_folders}")
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${CMAKE_SYSROOT}")

set(CMAKE_CROSSCOMPILING_EMULATOR ${qemu} -L "${CMAKE_SYSROOT}")
