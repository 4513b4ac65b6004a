# Finds SLEEF, cpu_features, pthreads and OpenMP.
#
# Sets attnkit_dispatch_dependencies (what dispatch/ compiles against) and attnkit_dependencies
# (all that the library links).

find_package(CpuFeatures REQUIRED)
find_package(Threads REQUIRED)

set(attnkit_dispatch_dependencies CpuFeatures::cpu_features Threads::Threads)
if(ATTNKIT_OPENMP)
  find_package(OpenMP REQUIRED COMPONENTS C)
  list(APPEND attnkit_dispatch_dependencies OpenMP::OpenMP_C)
endif()

set(attnkit_dependencies ${attnkit_dispatch_dependencies} m)
if(ATTNKIT_SIMD)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(Sleef REQUIRED IMPORTED_TARGET sleef)
  list(PREPEND attnkit_dependencies PkgConfig::Sleef)
endif()
