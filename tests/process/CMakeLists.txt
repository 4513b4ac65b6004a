# Cases that need a new process: what the library reads when it loads, and a fork with no threads.

foreach(program print_defaults fork_alone)
  add_executable(${program} ${program}.c ${attnkit_objects})
  attnkit_set_flags(${program})
  attnkit_use_internals(${program})
  target_link_libraries(${program} PRIVATE ${attnkit_dependencies})
endforeach()
add_test(NAME fork.alone COMMAND fork_alone)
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
