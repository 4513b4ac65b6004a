# Downloads the pinned source archives into its build folder, which an offline machine then takes as
# ATTNKIT_ARCHIVES.
cmake_minimum_required(VERSION 3.21)
project(attnkit_pinned LANGUAGES NONE)

include(Archives.cmake)
attnkit_get_archive(archive sleef "${PROJECT_BINARY_DIR}")
attnkit_get_archive(archive cpu_features "${PROJECT_BINARY_DIR}")
