# libggml-attnkit.so, for the llama.cpp tree that ATTNKIT_LLAMA_CPP names. That tree need not be
# built: ggml's symbols stay undefined, so that the plug-in cannot bring in a second copy of ggml.

file(REAL_PATH ${ATTNKIT_LLAMA_CPP}/ggml ggml BASE_DIRECTORY ${PROJECT_SOURCE_DIR} EXPAND_TILDE)
if(NOT EXISTS ${ggml}/src/ggml-backend-impl.h)
  message(FATAL_ERROR "ATTNKIT_LLAMA_CPP must name the source tree of llama.cpp, but there is no "
    "${ggml}/src/ggml-backend-impl.h")
endif()

# What that tree's ggml_version() and ggml_commit() return.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ggml}/CMakeLists.txt)
file(STRINGS ${ggml}/CMakeLists.txt lines REGEX "^set.GGML_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" parts "${lines}")
list(JOIN parts . ggml_version)
execute_process(COMMAND git --git-dir ${ggml}/../.git rev-parse HEAD
  OUTPUT_VARIABLE ggml_commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT ggml_commit)
  set(ggml_commit unknown)
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(ggml-attnkit MODULE ${sources})
attnkit_set_flags(ggml-attnkit)
attnkit_hide_static_libraries(ggml-attnkit)
set_target_properties(ggml-attnkit PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(ggml-attnkit SYSTEM PRIVATE ${ggml}/include ${ggml}/src)
target_compile_definitions(ggml-attnkit PRIVATE _GNU_SOURCE GGML_SHARED GGML_BACKEND_SHARED
  GGML_BACKEND_BUILD BUILT_FOR_VERSION="${ggml_version}" BUILT_FOR_COMMIT="${ggml_commit}")
target_link_libraries(ggml-attnkit PRIVATE attnkit::attnkit Threads::Threads m)
# ggml unloads a back end that declines, but the library has registered handlers by then.
target_link_options(ggml-attnkit PRIVATE LINKER:-z,nodelete)

# The tests' programs, which link a built llama.cpp.
if(ATTNKIT_LLAMA_BIN)
  foreach(name buffers logits requantize)
    add_executable(llama_${name} tests/${name}.c)
    attnkit_set_flags(llama_${name})
    set_target_properties(llama_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${ATTNKIT_LLAMA_BIN})
    target_include_directories(llama_${name} SYSTEM PRIVATE ${ggml}/include ${ggml}/../include)
    target_link_directories(llama_${name} PRIVATE ${ATTNKIT_LLAMA_BIN})
    target_link_libraries(llama_${name} PRIVATE ggml ggml-base m)
  endforeach()
  target_link_libraries(llama_logits PRIVATE llama)
  target_link_libraries(llama_requantize PRIVATE llama)

  add_library(other_ggml MODULE tests/other_ggml.c)
  attnkit_set_flags(other_ggml)
  set_target_properties(other_ggml PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${ATTNKIT_LLAMA_BIN})
  target_include_directories(other_ggml SYSTEM PRIVATE ${ggml}/include)
  target_compile_definitions(other_ggml PRIVATE _GNU_SOURCE)
  target_link_libraries(other_ggml PRIVATE ${CMAKE_DL_LIBS})

  add_custom_target(llama_test_programs DEPENDS llama_buffers llama_logits llama_requantize other_ggml)
endif()
