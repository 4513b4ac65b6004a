# Downloads pinned releases of SLEEF and cpu_features, and installs them as static libraries in
# this build folder. Give that folder to attnkit's own build as CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.21)
project(attnkit_pinned LANGUAGES C)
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
set(options -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}
  -DCMAKE_INSTALL_PREFIX=${PROJECT_BINARY_DIR} -DCMAKE_INSTALL_LIBDIR=lib
  -DBUILD_SHARED_LIBS=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON)

# attnkit calls none of the instruction sets that are left out.
ExternalProject_Add(sleef URL ${SLEEF_URL} URL_HASH SHA256=${SLEEF_SHA256}
  CMAKE_ARGS ${options} -DSLEEF_BUILD_TESTS=OFF -DSLEEF_BUILD_GNUABI_LIBS=OFF
    -DSLEEF_ENABLE_TLFLOAT=OFF -DSLEEF_DISABLE_SSE4=ON -DSLEEF_DISABLE_FMA4=ON
    -DSLEEF_DISABLE_SVE=ON)

ExternalProject_Add(cpu_features URL ${CPU_FEATURES_URL} URL_HASH SHA256=${CPU_FEATURES_SHA256}
  CMAKE_ARGS ${options} -DBUILD_TESTING=OFF -DBUILD_EXECUTABLE=OFF)
