option(ATTNKIT_PLAIN_TESTS "Run the tests from a plain main, where Criterion cannot be used" OFF)

file(GLOB test_sources CONFIGURE_DEPENDS *.c core/*.c host/*.c harness/*.c)
if(ATTNKIT_PLAIN_TESTS)
  list(FILTER test_sources EXCLUDE REGEX qemu_reexec)
else()
  list(FILTER test_sources EXCLUDE REGEX plain_main)
endif()

# Linked from the objects, because some tests reach symbols that a shared library hides.
add_executable(attnkit_tests ${test_sources} ${attnkit_objects})
attnkit_set_flags(attnkit_tests)
attnkit_use_internals(attnkit_tests)
target_compile_definitions(attnkit_tests PRIVATE _GNU_SOURCE)
target_link_libraries(attnkit_tests PRIVATE attnkit_reference ${attnkit_dependencies})
if(ATTNKIT_PLAIN_TESTS)
  target_compile_definitions(attnkit_tests PRIVATE ATTNKIT_PLAIN_TESTS)
else()
  pkg_check_modules(Criterion REQUIRED IMPORTED_TARGET criterion)
  target_link_libraries(attnkit_tests PRIVATE PkgConfig::Criterion)
endif()
add_test(NAME suite COMMAND attnkit_tests)

add_subdirectory(process)
