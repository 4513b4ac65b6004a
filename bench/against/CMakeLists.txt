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
set(rows ../attention.c ../gemm.c ../linear.c ../layout.c ../serving.c)
set_source_files_properties(${rows} PROPERTIES COMPILE_DEFINITIONS "${operators}")

add_executable(attnkit_bench_against EXCLUDE_FROM_ALL
  main.c turns.c ../fail.c ../inputs.c ../rows.c ${rows} ${renamed_base})
attnkit_set_flags(attnkit_bench_against)
attnkit_use_internals(attnkit_bench_against)
target_link_libraries(attnkit_bench_against PRIVATE
  ${renamed_base} attnkit::attnkit attnkit_reference)
