cmake_minimum_required(VERSION 3.21)

file(STRINGS include/attnkit/status.h version_lines REGEX "#define ATTNKIT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(attnkit VERSION ${version} DESCRIPTION "Attention kernels for CPUs" LANGUAGES C)

option(ATTNKIT_OPENMP "Run tasks on OpenMP threads" ON)
option(ATTNKIT_SIMD "Build the vector kernels (needs SLEEF)" ON)
option(ATTNKIT_PYTHON "Build the Python module (needs nanobind and NumPy)" OFF)
option(ATTNKIT_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(ATTNKIT_WERROR "Treat warnings as errors" OFF)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests (needs Criterion), examples and benchmark" ON)
  option(ATTNKIT_EXAMPLES "Build the examples and benchmark even without the tests" OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Isas.cmake)

# Drivers and dispatch take baseline flags only, so that they run on any CPU.
file(GLOB_RECURSE baseline_sources CONFIGURE_DEPENDS src/core/*.c src/ops/*.c)
attnkit_add_objects(attnkit_baseline ${baseline_sources})

file(GLOB dispatch_sources CONFIGURE_DEPENDS dispatch/*.c)
attnkit_add_objects(attnkit_dispatch ${dispatch_sources})
target_link_libraries(attnkit_dispatch PRIVATE ${attnkit_dispatch_dependencies})

set(attnkit_objects $<TARGET_OBJECTS:attnkit_baseline> $<TARGET_OBJECTS:attnkit_dispatch>)
foreach(isa IN LISTS attnkit_isas)
  attnkit_add_isa(${isa})
  string(TOUPPER ${isa} upper_isa)
  target_compile_definitions(attnkit_dispatch PRIVATE AK_HAVE_${upper_isa})
endforeach()

add_library(attnkit ${attnkit_objects})
add_library(attnkit::attnkit ALIAS attnkit)
target_include_directories(attnkit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(attnkit PRIVATE ${attnkit_dependencies})
# The interface only grows, so the soname never changes with a minor version.
set_target_properties(attnkit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
attnkit_hide_static_libraries(attnkit)

if(ATTNKIT_INSTALL)
  include(cmake/Install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND (BUILD_TESTING OR ATTNKIT_EXAMPLES))
  add_subdirectory(tests/reference)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
  endif()
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()

if(ATTNKIT_PYTHON)
  add_subdirectory(python)
endif()
