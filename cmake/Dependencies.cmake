# Finds SLEEF, cpu_features, pthreads and OpenMP.
#
# Sets attnkit_dispatch_dependencies (what dispatch/ compiles against) and attnkit_dependencies
# (all that the library links).

# pip shows this message to people who have not read how to build the C library.
function(attnkit_require found what)
  if(NOT ${found})
    message(FATAL_ERROR "attnkit needs ${what}, which was not found. On Debian and Ubuntu:\n"
      "  sudo apt-get install pkgconf libsleef-dev libcpu-features-dev\n"
      "Elsewhere, install pkg-config and the development files of SLEEF and cpu_features, or\n"
      "build those two from cmake/pinned, as docs/building.md shows.")
  endif()
endfunction()

find_package(Threads REQUIRED)
set(attnkit_dispatch_dependencies Threads::Threads ${CMAKE_DL_LIBS})

# The same test as in dispatch/cpu.c, which asks cpu_features about no other architecture.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(__x86_64__ "" ATTNKIT_X86_64)
if(ATTNKIT_X86_64)
  find_package(CpuFeatures QUIET)
  attnkit_require(CpuFeatures_FOUND cpu_features)
  list(APPEND attnkit_dispatch_dependencies CpuFeatures::cpu_features)
endif()

if(ATTNKIT_OPENMP)
  find_package(OpenMP REQUIRED COMPONENTS C)
  list(APPEND attnkit_dispatch_dependencies OpenMP::OpenMP_C)
endif()

set(attnkit_dependencies ${attnkit_dispatch_dependencies} m)
if(ATTNKIT_SIMD)
  find_package(PkgConfig)
  attnkit_require(PKG_CONFIG_FOUND pkg-config)
  pkg_check_modules(Sleef IMPORTED_TARGET sleef)
  attnkit_require(Sleef_FOUND SLEEF)
  list(PREPEND attnkit_dependencies PkgConfig::Sleef)
endif()
