# Each C file here is a program that checks its own result, and so is also a test.
file(GLOB example_sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS example_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  attnkit_set_flags(${name})
  target_link_libraries(${name} PRIVATE attnkit::attnkit attnkit_reference Threads::Threads)
  add_test(NAME example.${name} COMMAND ${name})
  set_tests_properties(example.${name} PROPERTIES LABELS example)
endforeach()

add_subdirectory(ggml)
