# Cases that need a process of their own: loading and unloading, forks, and the system's limits.

function(add_program name)
  add_executable(${name} ${name}.c ${ARGN})
  attnkit_set_flags(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
endfunction()

add_program(print_defaults ${attnkit_objects})
target_link_libraries(print_defaults PRIVATE ${attnkit_dependencies})
target_link_options(print_defaults PRIVATE LINKER:--wrap=open,--wrap=omp_get_num_procs)

set(cleared ATTNKIT_ISA= ATTNKIT_DISABLE_CPU_FEATURES= ATTNKIT_NUM_THREADS= OMP_NUM_THREADS=1)

# expect_defaults(NAME OUTPUT_REGEX [ENV VARIABLE=VALUE...] [FILES PATH CONTENT...])
function(expect_defaults name output)
  cmake_parse_arguments(PARSE_ARGV 2 case "" "" "ENV;FILES")
  set(root ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${root})
  while(case_FILES)
    list(POP_FRONT case_FILES path content)
    file(WRITE ${root}/${path} "${content}\n")
  endwhile()
  add_test(NAME defaults.${name} COMMAND print_defaults WORKING_DIRECTORY ${root})
  set_tests_properties(defaults.${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${output}\n$"
    ENVIRONMENT "${cleared};${case_ENV}")
endfunction()

set(any_isa "isa [a-z0-9]+")
set(refused "[^\n]*\nexplicit options work")
set(foreign_isa neon)
if(neon IN_LIST attnkit_isas)
  set(foreign_isa avx2)
endif()

expect_defaults(isa_lowered "isa scalar, 1 threads" ENV ATTNKIT_ISA=scalar)
expect_defaults(isa_any_case "isa scalar, 1 threads" ENV "ATTNKIT_ISA= ScaLAR ")
expect_defaults(isa_unknown "status 1: ATTNKIT_ISA: \"sse2\" is not one of${refused}"
  ENV ATTNKIT_ISA=SSE2)
string(REPEAT scalar 100 long_value)
expect_defaults(isa_long "status 1: ATTNKIT_ISA: ${refused}" ENV ATTNKIT_ISA=${long_value})
expect_defaults(isa_foreign "status 6: ATTNKIT_ISA: ${foreign_isa} cannot run${refused}"
  ENV ATTNKIT_ISA=${foreign_isa})

string(REPEAT "bf16, " 100 long_list)
expect_defaults(features_long_list "${any_isa}, 1 threads\nfeatures 0" ENV PRINT_FEATURES=1
  "ATTNKIT_DISABLE_CPU_FEATURES=${long_list}AVX_VNNI avx512_bf16,Avx512_Vnni  fp16,dotprod")
expect_defaults(features_unknown
  "status 1: ATTNKIT_DISABLE_CPU_FEATURES: \"amx\" is not one of avx_vnni, ${refused}"
  ENV ATTNKIT_ISA=scalar "ATTNKIT_DISABLE_CPU_FEATURES=${long_list}amx")

expect_defaults(threads_own_variable_wins "${any_isa}, 3 threads"
  ENV "ATTNKIT_NUM_THREADS= 3 " OMP_NUM_THREADS=5)
expect_defaults(threads_openmp_list "${any_isa}, 5 threads" ENV OMP_NUM_THREADS=5,2)
foreach(value 0 -1 1025 two 2x 2,2 2.5 99999999999999999999)
  expect_defaults(threads_${value} "status 1: ATTNKIT_NUM_THREADS: \"${value}\" is not${refused}"
    ENV ATTNKIT_NUM_THREADS=${value})
endforeach()

if(NOT ATTNKIT_OPENMP)
  return()
endif()

function(expect_quota name threads)
  expect_defaults(quota_${name} "${any_isa}, ${threads} threads" FILES proc/self/cgroup ${ARGN})
  set_tests_properties(defaults.quota_${name} PROPERTIES
    ENVIRONMENT_MODIFICATION OMP_NUM_THREADS=unset:)
endfunction()

expect_quota(none 64 "0::/" sys/fs/cgroup/cpu.max "max 100000")
expect_quota(container 2 "0::/" sys/fs/cgroup/cpu.max "200000 100000")
expect_quota(fraction 1 "0::/" sys/fs/cgroup/cpu.max "50000 100000")
expect_quota(above_cpus 64 "0::/" sys/fs/cgroup/cpu.max "9900000 100000")
expect_quota(garbage 64 "no colons" sys/fs/cgroup/cpu.max "200000 0")
expect_quota(ancestor 3 "0::/pod/job"
  sys/fs/cgroup/pod/cpu.max "250000 100000" sys/fs/cgroup/pod/job/cpu.max "800000 100000")
expect_quota(version_1 4 "5:memory:/hidden\n4:cpu,cpuacct:/hidden"
  sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us 400000
  sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us 100000)
expect_quota(version_1_none 64 "4:cpu:/"
  sys/fs/cgroup/cpu/cpu.cfs_quota_us -1 sys/fs/cgroup/cpu/cpu.cfs_period_us 100000)
expect_quota(version_1_other_order 4 "4:cpuacct,cpu:/job"
  sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us 400000
  sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us 100000)
expect_quota(version_1_cpuset_is_not_cpu 64 "5:cpuset:/other\n4:cpu:/"
  sys/fs/cgroup/cpu/other/cpu.cfs_quota_us 100000 sys/fs/cgroup/cpu/other/cpu.cfs_period_us 100000)

# Sanitizers and emulators have threads and memory of their own.
if(CMAKE_C_FLAGS MATCHES "-fsanitize=" OR CMAKE_CROSSCOMPILING)
  return()
endif()

# A user's plug-in, linked by hand: it inherits no flag of ours.
add_library(plugin MODULE plugin.c)
attnkit_set_flags(plugin)
target_include_directories(plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(plugin PRIVATE $<TARGET_LINKER_FILE:attnkit> ${attnkit_dependencies})
add_dependencies(plugin attnkit)

add_program(plugin_host)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set(cases unload fork_alone fork_after_call no_processes few_processes no_memory large_stacks)

# The host's own OpenMP, and a copy under another name, as a wheel would bring.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  file(REAL_PATH ${OpenMP_gomp_LIBRARY} libgomp)
  file(COPY_FILE ${libgomp} ${CMAKE_CURRENT_BINARY_DIR}/libgomp-copy.so ONLY_IF_DIFFERENT)
  list(APPEND cases load_after_fork host_shrinks_team nested_without_room second_runtime)
endif()
foreach(case IN LISTS cases)
  add_test(NAME process.${case} COMMAND plugin_host $<TARGET_FILE:plugin> ${case})
  set_tests_properties(process.${case} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
