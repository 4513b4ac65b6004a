# `attnkit_bench_against` times the same rows on this tree's library and on another build, the base.
set(ATTNKIT_BENCH_BASE "" CACHE FILEPATH "Another libattnkit.a; this tree's own if empty")
set(base $<IF:$<BOOL:${ATTNKIT_BENCH_BASE}>,${ATTNKIT_BENCH_BASE},$<TARGET_FILE:attnkit>>)
set(prefix_symbols ${PROJECT_SOURCE_DIR}/scripts/prefix-symbols)
set(renamed_base ${CMAKE_CURRENT_BINARY_DIR}/libbase.a)
add_custom_command(OUTPUT ${renamed_base}
  COMMAND ${prefix_symbols} base_ ${base} ${renamed_base}
  DEPENDS ${prefix_symbols} ${base})

# The rows' calls of these go to turns.c.
set(operators attention gemm pack_weights linear_attention causal_conv copy split_qkv
  split_qkv_heads bias_add_transform_20314 kv_append rope merge_attention)
list(TRANSFORM operators REPLACE "(.+)" "attnkit_\\1=in_turn_\\1")
set(rows ../attention.c ../attention_cores.c ../gemm.c ../linear.c ../layout.c ../serving.c)
set_source_files_properties(${rows} PROPERTIES COMPILE_DEFINITIONS "${operators}")

# Apart, so that the linter does not read these twice.
add_library(attnkit_bench_rows OBJECT EXCLUDE_FROM_ALL ../fail.c ../inputs.c ../rows.c ${rows})
set_target_properties(attnkit_bench_rows PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(attnkit_bench_rows PRIVATE attnkit_reference)

add_executable(attnkit_bench_against EXCLUDE_FROM_ALL main.c turns.c ${renamed_base})
target_link_libraries(attnkit_bench_against PRIVATE
  attnkit_bench_rows ${renamed_base} attnkit::attnkit attnkit_reference)
foreach(target attnkit_bench_rows attnkit_bench_against)
  attnkit_set_flags(${target})
  attnkit_use_internals(${target})
endforeach()
