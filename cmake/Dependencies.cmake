# Finds SLEEF, cpu_features, pthreads and OpenMP. The first two come from their pinned sources where
# the system lacks them.
#
# Sets attnkit_dispatch_dependencies (what dispatch/ compiles against), attnkit_sleef_dependency (what
# the vector kernels do), attnkit_dependencies (all that the library links) and attnkit_objects.
# attnkit_links_sleef and attnkit_links_cpu_features say whether the system's copies are in use.

include(${CMAKE_CURRENT_LIST_DIR}/pinned/Libraries.cmake)

# Distributions ship SLEEF as a shared library only.
set(use_system ${ATTNKIT_SYSTEM_LIBRARIES})
if(CMAKE_EXE_LINKER_FLAGS MATCHES "(^| )-static( |$)")
  set(use_system OFF)
endif()

find_package(Threads REQUIRED)
set(attnkit_dependencies Threads::Threads ${CMAKE_DL_LIBS})
set(attnkit_dispatch_dependencies "")
set(attnkit_objects "")
set(attnkit_links_cpu_features OFF)
set(attnkit_links_sleef OFF)

# The same test as in dispatch/cpu.c, which asks cpu_features about no other architecture.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(__x86_64__ "" ATTNKIT_X86_64)
if(ATTNKIT_X86_64)
  if(use_system)
    find_package(CpuFeatures QUIET)
  endif()
  if(use_system AND CpuFeatures_FOUND)
    set(attnkit_links_cpu_features ON)
    list(APPEND attnkit_dependencies CpuFeatures::cpu_features)
  else()
    attnkit_add_pinned_cpu_features()
    list(APPEND attnkit_dispatch_dependencies attnkit_cpu_features)
    list(APPEND attnkit_objects $<TARGET_OBJECTS:attnkit_cpu_features>)
  endif()
endif()

if(ATTNKIT_OPENMP)
  find_package(OpenMP REQUIRED COMPONENTS C)
  list(APPEND attnkit_dependencies OpenMP::OpenMP_C)
endif()

list(APPEND attnkit_dispatch_dependencies ${attnkit_dependencies})
list(APPEND attnkit_dependencies m)

if(ATTNKIT_SIMD)
  if(use_system)
    find_package(PkgConfig QUIET)
  endif()
  if(use_system AND PKG_CONFIG_FOUND)
    pkg_check_modules(Sleef QUIET IMPORTED_TARGET sleef)
  endif()
  if(use_system AND Sleef_FOUND)
    set(attnkit_links_sleef ON)
    set(attnkit_sleef_dependency PkgConfig::Sleef)
    list(PREPEND attnkit_dependencies PkgConfig::Sleef)
  else()
    attnkit_add_pinned_sleef()
    set(attnkit_sleef_dependency attnkit_sleef)
  endif()
endif()
