# `attnkit_bench` times each operator's rows against this machine's limits.
file(GLOB bench_sources CONFIGURE_DEPENDS *.c)
list(FILTER bench_sources EXCLUDE REGEX "/probe.c$")
add_executable(attnkit_bench ${bench_sources})
attnkit_set_flags(attnkit_bench)
attnkit_use_internals(attnkit_bench)
target_link_libraries(attnkit_bench PRIVATE attnkit::attnkit attnkit_reference Threads::Threads)

foreach(isa IN LISTS attnkit_isas)
  add_library(attnkit_probe_${isa} OBJECT probe.c)
  attnkit_set_flags(attnkit_probe_${isa})
  attnkit_use_internals(attnkit_probe_${isa})
  attnkit_compile_for_isa(attnkit_probe_${isa} ${isa})
  target_compile_definitions(attnkit_probe_${isa} PRIVATE
    VEC_HEADER="${isa}/vec.h" PROBE=probe_${isa})
  string(TOUPPER ${isa} upper_isa)
  target_compile_definitions(attnkit_bench PRIVATE AK_HAVE_${upper_isa})
  target_sources(attnkit_bench PRIVATE $<TARGET_OBJECTS:attnkit_probe_${isa}>)
endforeach()

add_subdirectory(against)
