# A user's C++ project, which takes attnkit from -DATTNKIT_SOURCE=DIR or else from an installation.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(ATTNKIT_SOURCE)
  set(before "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
  # This ends in add_subdirectory, and so tests that too.
  include(FetchContent)
  FetchContent_Declare(attnkit SOURCE_DIR ${ATTNKIT_SOURCE})
  FetchContent_MakeAvailable(attnkit)
  get_directory_property(added COMPILE_OPTIONS)
  if(added OR DEFINED BUILD_TESTING OR NOT before STREQUAL "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS}")
    message(FATAL_ERROR "attnkit changed its parent's settings")
  endif()
else()
  find_package(attnkit 0.1 REQUIRED)
endif()

add_executable(consumer consumer.c)
set_source_files_properties(consumer.c PROPERTIES LANGUAGE CXX)
target_link_libraries(consumer PRIVATE attnkit::attnkit)
