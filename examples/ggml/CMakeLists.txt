# Built only where ggml is installed. CMAKE_PREFIX_PATH may name its prefix. ggml's own CMake
# package would need C++.
find_path(GGML_INCLUDE_DIR ggml-cpu.h)
find_library(GGML_BASE_LIBRARY ggml-base)
find_library(GGML_CPU_LIBRARY ggml-cpu)

if(GGML_INCLUDE_DIR AND GGML_BASE_LIBRARY AND GGML_CPU_LIBRARY)
  add_executable(ggml_attention main.c attnkit_op.c)
  attnkit_set_flags(ggml_attention)
  target_include_directories(ggml_attention SYSTEM PRIVATE ${GGML_INCLUDE_DIR})
  target_link_libraries(ggml_attention PRIVATE
    attnkit::attnkit ${GGML_CPU_LIBRARY} ${GGML_BASE_LIBRARY} m)
  add_test(NAME example.ggml COMMAND ggml_attention)
else()
  add_test(NAME example.ggml COMMAND ${CMAKE_COMMAND} -E echo "skipped: ggml is not installed")
endif()
set_tests_properties(example.ggml PROPERTIES LABELS example SKIP_REGULAR_EXPRESSION "^skipped")
