# The pinned releases of SLEEF and cpu_features, and how their source archives are obtained.
#
# Each has two hashes: that of its makers' archive, and that of Debian's copy of the same release.

set(attnkit_sleef_version 3.9.0) # the last release for ARMv7
set(attnkit_sleef_path shibatch/sleef/archive/refs/tags/${attnkit_sleef_version}.tar.gz)
set(attnkit_sleef_hashes
  af60856abac08a3b5e72a8d156dd71fec1f7ac23de8ee67793f45f9edcdf0908
  b2a1acd3f1860299848b4e24238a4609fbb85761a1a85bac5573347b90d0440b)

set(attnkit_cpu_features_version 0.9.0)
set(attnkit_cpu_features_path
  google/cpu_features/archive/refs/tags/v${attnkit_cpu_features_version}.tar.gz)
set(attnkit_cpu_features_hashes
  bdb3484de8297c49b59955c3b22dba834401bc2df984ef5cfc17acbe69c5018e
  667939e7b21d38a5ed368421949ee8cc3f8c2b570db0ff9a85c6c9f699bac92a)

set(ATTNKIT_ARCHIVES "" CACHE PATH
  "A folder with the source archives of SLEEF and cpu_features, in place of their download")
set(ATTNKIT_MIRROR "" CACHE STRING "A URL that stands for https://github.com in their download")

# Sets `variable` to the CMake variable `name` or, as is easier under pip, to the environment's.
function(attnkit_setting variable name)
  if(${name})
    set(${variable} "${${name}}" PARENT_SCOPE)
  else()
    set(${variable} "$ENV{${name}}" PARENT_SCOPE)
  endif()
endfunction()

# pip shows this message to people who have not read how to build the C library.
function(attnkit_lacks_archive name reason)
  message(FATAL_ERROR "attnkit needs ${name} ${attnkit_${name}_version}, but ${reason}.\n"
    "Either install the system's packages, with ATTNKIT_SYSTEM_LIBRARIES on. On Debian and Ubuntu:\n"
    "  sudo apt-get install pkgconf libsleef-dev libcpu-features-dev\n"
    "Or set the variable ATTNKIT_ARCHIVES to the full path of a folder that holds these files:\n"
    "  https://github.com/${attnkit_sleef_path}\n"
    "  https://github.com/${attnkit_cpu_features_path}\n")
endfunction()

# Sets `variable` to the archive in `folder` that has one of the pinned hashes, or to nothing.
function(attnkit_find_archive variable name folder)
  set(${variable} "" PARENT_SCOPE)
  file(GLOB candidates "${folder}/*${attnkit_${name}_version}*")
  foreach(candidate IN LISTS candidates)
    if(NOT IS_DIRECTORY "${candidate}")
      file(SHA256 "${candidate}" hash)
      if(hash IN_LIST attnkit_${name}_hashes)
        set(${variable} "${candidate}" PARENT_SCOPE)
      endif()
    endif()
  endforeach()
endfunction()

# Sets `variable` to the checked archive of `name`, which is downloaded to `folder` if need be.
function(attnkit_get_archive variable name folder)
  attnkit_setting(users_folder ATTNKIT_ARCHIVES)
  if(users_folder)
    file(TO_CMAKE_PATH "${users_folder}" folder)
  endif()
  attnkit_find_archive(archive ${name} "${folder}")
  if(NOT archive AND users_folder)
    attnkit_lacks_archive(${name} "no file in ${folder} has that version's name and hash")
  elseif(NOT archive)
    attnkit_setting(host ATTNKIT_MIRROR)
    if(NOT host)
      set(host https://github.com)
    endif()
    set(url ${host}/${attnkit_${name}_path})
    message(STATUS "Downloading ${url}")
    file(DOWNLOAD "${url}" "${folder}/${name}-${attnkit_${name}_version}.tar.gz"
      STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 30 TIMEOUT 300)
    list(POP_FRONT status failed reason)
    if(failed)
      attnkit_lacks_archive(${name} "its download from ${host} failed: ${reason}")
    endif()
    attnkit_find_archive(archive ${name} "${folder}")
    if(NOT archive)
      attnkit_lacks_archive(${name} "what came from ${host} has the wrong hash")
    endif()
  endif()
  set(${variable} "${archive}" PARENT_SCOPE)
endfunction()
