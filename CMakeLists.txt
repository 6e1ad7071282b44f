cmake_minimum_required(VERSION 3.21)
project(guardjit LANGUAGES CXX)

option(GUARDJIT_WERROR "Treat compiler warnings as errors" OFF)
option(GUARDJIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GUARDJIT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(GUARDJIT_CPP_TESTS "Build the C++ unit tests in tests/cpp" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

if(WIN32)
  message(FATAL_ERROR "guardjit needs Linux or macOS; on Windows, use WSL.")
endif()

set(python_components Interpreter Development.Module NumPy)
find_package(Python REQUIRED COMPONENTS ${python_components})
if(NOT Python_INTERPRETER_ID STREQUAL "Python"
   OR Python_VERSION VERSION_LESS 3.11
   OR Python_VERSION VERSION_GREATER_EQUAL 3.16)
  message(FATAL_ERROR "guardjit needs CPython 3.11 to 3.15, and this is ${Python_VERSION}.")
endif()

if(NOT pybind11_DIR)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_ROOT
    OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Settings shared by the extensions and the unit tests.
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
target_include_directories(settings SYSTEM INTERFACE ${Python_INCLUDE_DIRS}
                                                     ${Python_NumPy_INCLUDE_DIRS})
target_compile_options(settings INTERFACE -Wall -Wextra -fno-strict-aliasing -ffp-contract=off)
target_link_libraries(settings INTERFACE Threads::Threads)
if(GUARDJIT_WERROR)
  target_compile_options(settings INTERFACE -Werror)
endif()
if(GUARDJIT_SANITIZE)
  set(sanitizer -fsanitize=address,undefined -fno-sanitize-recover=undefined)
elseif(GUARDJIT_SANITIZE_THREADS)
  set(sanitizer -fsanitize=thread)
endif()
if(sanitizer)
  target_compile_options(settings INTERFACE ${sanitizer} -O1 -g1 -fno-omit-frame-pointer -UNDEBUG)
  target_link_options(settings INTERFACE ${sanitizer})
endif()

function(add_extension name)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/cpp/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  if(sources)
    pybind11_add_module(${name} NO_EXTRAS ${sources})
    target_link_libraries(${name} PRIVATE settings)
    install(TARGETS ${name} LIBRARY DESTINATION guardjit)
  endif()
endfunction()

add_extension(_cache cpython guards cache resume)
add_extension(_runtime runtime)

if(GUARDJIT_CPP_TESTS)
  enable_testing()
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/cpp/*.cpp)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE settings)
    target_compile_options(${name} PRIVATE -UNDEBUG)
    add_test(NAME ${name} COMMAND ${name})
    list(APPEND unit_test_targets ${name})
  endforeach()
  add_custom_target(unit_tests DEPENDS ${unit_test_targets})
endif()
