# Downloads pinned releases of SLEEF and cpu_features, and installs them as static libraries.
#
# A native build installs them in this build folder: give that to attnkit's own build as
# CMAKE_PREFIX_PATH. A cross build installs them in its sysroot's /usr/local.
cmake_minimum_required(VERSION 3.21)
project(attnkit_pinned LANGUAGES C CXX)
include(ExternalProject)

set(SLEEF_URL https://github.com/shibatch/sleef/archive/refs/tags/3.9.0.tar.gz
  CACHE STRING "SLEEF's source archive, as a URL or a path")
set(SLEEF_SHA256 af60856abac08a3b5e72a8d156dd71fec1f7ac23de8ee67793f45f9edcdf0908
  CACHE STRING "Its hash")
set(CPU_FEATURES_URL https://github.com/google/cpu_features/archive/refs/tags/v0.9.0.tar.gz
  CACHE STRING "cpu_features' source archive, as a URL or a path")
set(CPU_FEATURES_SHA256 bdb3484de8297c49b59955c3b22dba834401bc2df984ef5cfc17acbe69c5018e
  CACHE STRING "Its hash")

if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

# With a section for each function, --gc-sections keeps only the three that attnkit calls.
set(options --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR=lib
  -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  "-DCMAKE_C_FLAGS=${CMAKE_C_FLAGS} -ffunction-sections -fdata-sections"
  -DBUILD_SHARED_LIBS=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON)

set(sleef_archive URL ${SLEEF_URL} URL_HASH SHA256=${SLEEF_SHA256})
# attnkit calls none of the instruction sets that are left out.
set(sleef_options -DSLEEF_BUILD_TESTS=OFF -DSLEEF_BUILD_GNUABI_LIBS=OFF -DSLEEF_ENABLE_TLFLOAT=OFF
  -DSLEEF_DISABLE_SSL=ON -DSLEEF_DISABLE_SSE4=ON -DSLEEF_DISABLE_FMA4=ON -DSLEEF_DISABLE_SVE=ON)

if(CMAKE_CROSSCOMPILING)
  if(NOT CMAKE_SYSROOT)
    message(FATAL_ERROR "A cross build installs into CMAKE_SYSROOT, which the toolchain leaves unset")
  endif()
  list(APPEND options -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}
    -DATTNKIT_SYSROOT=${ATTNKIT_SYSROOT} -DCMAKE_INSTALL_PREFIX=/usr/local
    -DCMAKE_STAGING_PREFIX=${CMAKE_SYSROOT}/usr/local)

  # SLEEF generates its headers with programs that must run on this machine.
  set(generators_dir ${PROJECT_BINARY_DIR}/generators)
  ExternalProject_Add(sleef_generators ${sleef_archive} BINARY_DIR ${generators_dir}
    CMAKE_ARGS ${sleef_options} -DCMAKE_C_COMPILER=cc -DCMAKE_CXX_COMPILER=c++
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target mkrename mkalias mkdisp
    INSTALL_COMMAND "")
  list(APPEND sleef_options -DNATIVE_BUILD_DIR=${generators_dir})
  set(sleef_depends DEPENDS sleef_generators)
else()
  list(APPEND options -DCMAKE_INSTALL_PREFIX=${PROJECT_BINARY_DIR})
endif()

ExternalProject_Add(sleef ${sleef_archive} ${sleef_depends} CMAKE_ARGS ${options} ${sleef_options})

# attnkit asks it about no other architecture.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  ExternalProject_Add(cpu_features URL ${CPU_FEATURES_URL} URL_HASH SHA256=${CPU_FEATURES_SHA256}
    CMAKE_ARGS ${options} -DBUILD_TESTING=OFF -DBUILD_EXECUTABLE=OFF)
endif()
