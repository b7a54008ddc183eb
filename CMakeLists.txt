cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(covey VERSION ${version} LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
string(COMPARE EQUAL "${CMAKE_BUILD_TYPE}" Release release)

option(COVEY_PYTHON "Build the Python module" OFF)
option(COVEY_TESTS "Build the C++ tests" ON)
option(COVEY_UNITY "Compile each folder as one file" ${release})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD ${COVEY_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0 CACHE STRING "Files compiled as one; 0 for a whole folder")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# In a unity build GCC takes every source file for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
if(release)
  # -O3 takes longer to compile, and makes more code for every launch to map.
  string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  add_compile_options(-ffunction-sections -fdata-sections)
  add_link_options(LINKER:--gc-sections)
endif()

include(cpp/dependencies.cmake)

add_subdirectory(cpp)
if(COVEY_PYTHON)
  add_subdirectory(bindings)
endif()
if(COVEY_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
