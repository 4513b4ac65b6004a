# `attnkit_fuzz` is built only on request, and needs clang with AddressSanitizer.

# Only the drivers give coverage, which steers the search to their checks and keeps kernels quick.
get_target_property(driver_sources attnkit_baseline SOURCES)
attnkit_add_objects(attnkit_fuzz_drivers ${driver_sources})
target_compile_options(attnkit_fuzz_drivers PRIVATE -fsanitize=fuzzer-no-link)
set_target_properties(attnkit_fuzz_drivers PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
set(other_objects ${attnkit_objects})
list(FILTER other_objects EXCLUDE REGEX attnkit_baseline)

file(GLOB harness_sources CONFIGURE_DEPENDS ../harness/*.c)
list(FILTER harness_sources EXCLUDE REGEX plain_main)
add_library(attnkit_fuzz_harness OBJECT EXCLUDE_FROM_ALL ${harness_sources})
set_target_properties(attnkit_fuzz_harness PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB fuzz_sources CONFIGURE_DEPENDS *.c)
add_executable(attnkit_fuzz EXCLUDE_FROM_ALL ${fuzz_sources} ${other_objects})
target_link_options(attnkit_fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(attnkit_fuzz PRIVATE
  attnkit_fuzz_drivers attnkit_fuzz_harness ${attnkit_dependencies})

foreach(target attnkit_fuzz attnkit_fuzz_harness)
  attnkit_set_flags(${target})
  attnkit_use_internals(${target})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE ATTNKIT_PLAIN_TESTS)
  target_link_libraries(${target} PRIVATE attnkit_reference)
endforeach()
