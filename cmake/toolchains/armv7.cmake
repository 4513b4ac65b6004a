# Cross-compiles for ARMv7 Linux with hard floats. See docs/building.md.
# NEON is optional there, so -mfpu=neon-vfpv4 belongs on the NEON sources alone.
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(triple arm-linux-gnueabihf)
set(qemu qemu-arm)
include(${CMAKE_CURRENT_LIST_DIR}/sysroot.cmake)
