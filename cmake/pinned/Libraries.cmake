# Compiles what attnkit calls of the pinned SLEEF and cpu_features into the library itself.
#
# Their own CMake projects are left unused. SLEEF's builds hundreds of functions for a dozen ISAs,
# needs a C++ compiler, and runs generators that a cross build must first make for the host.

include(${CMAKE_CURRENT_LIST_DIR}/Archives.cmake)

# Sets `variable` to the folder of the sources of `name`.
function(attnkit_unpack variable name)
  set(root "${PROJECT_BINARY_DIR}/pinned")
  set(folder "${root}/${name}-${attnkit_${name}_version}")
  if(NOT IS_DIRECTORY "${folder}")
    attnkit_get_archive(archive ${name} "${root}")
    # The top folder's name differs between archives. Renamed, it appears whole or not at all.
    file(REMOVE_RECURSE "${root}/unpacking")
    file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${root}/unpacking")
    file(GLOB top "${root}/unpacking/*")
    file(RENAME "${top}" "${folder}")
  endif()
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

# Adds attnkit_sleef, whose users find include/sleef.h in place of the system's header.
function(attnkit_add_pinned_sleef)
  attnkit_unpack(source sleef)
  # It would only say which types have quadruple precision.
  file(CONFIGURE OUTPUT "${source}/src/common/sleef-config.h" CONTENT "")
  add_library(attnkit_sleef INTERFACE)
  target_include_directories(attnkit_sleef SYSTEM INTERFACE
    "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include"
    "${source}/src/libm" "${source}/src/common" "${source}/src/arch")
endfunction()

# Adds the object library attnkit_cpu_features.
function(attnkit_add_pinned_cpu_features)
  attnkit_unpack(source cpu_features)
  # Each impl_x86 file is empty on the other operating systems.
  set(files impl_x86_freebsd.c impl_x86_linux_or_android.c impl_x86_macos.c impl_x86_windows.c
    filesystem.c stack_line_reader.c string_view.c)
  list(TRANSFORM files PREPEND "${source}/src/")
  add_library(attnkit_cpu_features OBJECT ${files})
  set_target_properties(attnkit_cpu_features PROPERTIES C_STANDARD 11
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(attnkit_cpu_features SYSTEM PUBLIC "${source}/include")
  target_compile_options(attnkit_cpu_features PRIVATE -w)
  target_compile_definitions(attnkit_cpu_features PRIVATE
    STACK_LINE_READER_BUFFER_SIZE=1024 $<$<PLATFORM_ID:Darwin>:HAVE_SYSCTLBYNAME>)

  # Every global symbol gets attnkit's prefix, since a program may link a cpu_features of its own.
  set(string_view Back CopyString GetAttributeKeyValue HasWord IndexOf IndexOfChar IsEquals
    KeepFront ParsePositiveNumber PopBack PopFront StartsWith TrimWhitespace Front)
  list(TRANSFORM string_view PREPEND CpuFeatures_StringView_)
  foreach(symbol IN ITEMS ${string_view} CpuFeatures_CloseFile CpuFeatures_OpenFile
      CpuFeatures_ReadFile StackLineReader_Initialize StackLineReader_NextLine FillX86BrandString
      GetCpuidLeaf GetX86CacheInfo GetX86FeaturesEnumName GetX86FeaturesEnumValue GetX86Info
      GetX86Microarchitecture GetX86MicroarchitectureName GetXCR0Eax)
    target_compile_definitions(attnkit_cpu_features PUBLIC ${symbol}=ak_${symbol})
  endforeach()
endfunction()
