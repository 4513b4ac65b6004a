# The ISAs of the target CPU, and the flags of attnkit's own targets.

set(attnkit_isas scalar)
if(NOT ATTNKIT_SIMD)
  # The scalar kernels alone.
elseif(ATTNKIT_X86_64)
  list(APPEND attnkit_isas avx2 avx512)
  # dispatch/cpu.c tests for each of these.
  set(attnkit_avx2_flags -mavx2 -mfma -mf16c)
  if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    # gcc does not align Windows's stack for wide vectors, yet spills them with aligned moves.
    list(APPEND attnkit_avx2_flags -Wa,-muse-unaligned-vector-move)
  endif()
  set(attnkit_avx512_flags ${attnkit_avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  # Generic tuning in older compilers splits each unaligned 256-bit load in two.
  list(APPEND attnkit_avx2_flags -mtune=haswell)
  list(APPEND attnkit_avx512_flags -mtune=skylake-avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  list(APPEND attnkit_isas neon)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  list(APPEND attnkit_isas neon)
  set(attnkit_neon_flags -mfpu=neon-vfpv4 $<$<C_COMPILER_ID:GNU>:-mfp16-format=ieee>)
endif()

# Language level and warnings, for the library, the tests, the examples and the benchmark.
function(attnkit_set_flags target)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS ON)
  # Whatever a parent project's flags say, NaN and infinity are honoured and only an explicit
  # vec_fma may fuse: results are promised bit for bit.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-fast-math
    -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
    $<$<BOOL:${ATTNKIT_WERROR}>:-Werror>)
  # Below -O3 clang leaves some tiles' loops rolled, and warns of each.
  if(CMAKE_C_COMPILER_ID MATCHES Clang)
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Release>>:-Wno-pass-failed>)
  endif()
  if(CMAKE_C_FLAGS MATCHES "-fsanitize=")
    target_compile_definitions(${target} PRIVATE AK_SANITIZED)
  endif()
endfunction()

# Lets a target include the library's private headers.
function(attnkit_use_internals target)
  target_include_directories(${target} PRIVATE
    ${attnkit_SOURCE_DIR}/include ${attnkit_SOURCE_DIR}/src ${attnkit_SOURCE_DIR})
endfunction()

# One part of the library.
function(attnkit_add_objects target)
  add_library(${target} OBJECT ${ARGN})
  attnkit_set_flags(${target})
  attnkit_use_internals(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE -fno-math-errno)
  if(BUILD_SHARED_LIBS)
    target_compile_definitions(${target} PRIVATE ATTNKIT_BUILDING_SHARED)
  endif()
endfunction()

function(attnkit_compile_for_isa target isa)
  target_compile_options(${target} PRIVATE ${attnkit_${isa}_flags})
  if(NOT isa STREQUAL scalar)
    target_link_libraries(${target} PRIVATE PkgConfig::Sleef)
  endif()
endfunction()

# Keeps cpu_features' unprefixed symbols out of a shared object's exports, since another in the
# process may hold its own copy.
function(attnkit_hide_static_libraries target)
  target_link_options(${target} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
endfunction()
