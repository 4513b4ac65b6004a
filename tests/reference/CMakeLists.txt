# The float64 references, which the examples check themselves against too.
file(GLOB reference_sources CONFIGURE_DEPENDS *.c)
add_library(attnkit_reference STATIC ${reference_sources})
attnkit_set_flags(attnkit_reference)
target_include_directories(attnkit_reference PUBLIC
  ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(attnkit_reference PUBLIC m)
