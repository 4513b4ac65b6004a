# The options of the llama.cpp that `make llama` builds, which includes this after its project().
#
# It loads back ends as the official binaries do, and downloads nothing. Only what a timing passes
# through is optimised, which makes the build several times shorter.

foreach(option GGML_BACKEND_DL GGML_RPC BUILD_SHARED_LIBS)
  set(${option} ON CACHE BOOL "")
endforeach()
foreach(option LLAMA_BUILD_APP LLAMA_BUILD_EXAMPLES LLAMA_USE_PREBUILT_UI LLAMA_OPENSSL
    LLAMA_ALL_WARNINGS GGML_RPC_RDMA GGML_CCACHE)
  set(${option} OFF CACHE BOOL "")
endforeach()
# ggml refuses GGML_NATIVE in a build that loads back ends, so the flag is added below.
foreach(option NATIVE SSE42 AVX AVX2 BMI2 FMA F16C)
  set(GGML_${option} OFF CACHE BOOL "")
endforeach()
# The source is no checkout, and must not take the commit of the repository around it.
set(GIT_EXE OFF CACHE FILEPATH "")
set(GIT_EXECUTABLE false CACHE FILEPATH "" FORCE)

set(CMAKE_C_FLAGS_RELEASE -DNDEBUG)
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)

function(optimise_timed_code)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    target_compile_options(ggml-cpu PRIVATE -O3 -mcpu=native)
  else()
    target_compile_options(ggml-cpu PRIVATE -O3 -march=native)
  endif()
  target_compile_options(ggml-base PRIVATE -O3)
  target_compile_options(test-backend-ops PRIVATE -O2) # or filling its tensors takes far longer
  set(per_token batch context graph hparams kv-cache)
  list(TRANSFORM per_token REPLACE ".+" "${CMAKE_SOURCE_DIR}/src/llama-\\0.cpp")
  set_source_files_properties(${per_token} TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O2)
endfunction()
cmake_language(DEFER CALL optimise_timed_code)

# It includes only ggml's headers, so CI can do without llama.cpp's common library.
cmake_language(DEFER CALL set_property TARGET test-backend-ops
  PROPERTY LINK_LIBRARIES ggml Threads::Threads)
