cmake_minimum_required(VERSION 3.21)
project(agglo LANGUAGES C)

option(AGGLO_CHECKED "Build with bounds checks, AddressSanitizer and UBSan" OFF)
set(AGGLO_VARIANTS "" CACHE STRING "The instruction sets to build, such as x86-64-v3; all if empty")

find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
find_package(Cython MODULE REQUIRED VERSION 3.3)
include(UseCython)

set(CMAKE_C_STANDARD 11)
set(directives language_level=3,wraparound=False,cdivision=True,auto_pickle=False)
string(APPEND directives ,freethreading_compatible=True)
if(AGGLO_CHECKED)
  add_compile_definitions(AGGLO_CHECKED)
  add_compile_options(-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
else()
  string(APPEND directives ,boundscheck=False,initializedcheck=False)
endif()

set(variants baseline)
if(MSVC)
  add_compile_options(/fp:precise)
else()
  # Every operation must round once, whatever the machine and CFLAGS. Linking with fast-math
  # would also make the whole process flush tiny numbers to zero.
  add_compile_options(-fno-fast-math -ffp-contract=off -fno-math-errno -fno-strict-aliasing)
  add_link_options(-fno-fast-math -fno-unsafe-math-optimizations)
  # Kernels are specialised by inlining them with constant arguments, so inlining is not optional.
  add_compile_options("-DCYTHON_INLINE=inline __attribute__((always_inline))")
  include(CheckSymbolExists)
  check_symbol_exists(__x86_64__ "" TARGETS_X86_64)
  check_symbol_exists(__aarch64__ "" TARGETS_ARM)
  if(TARGETS_X86_64)
    list(APPEND variants x86_64_v3 x86_64_v4 x86_64_v4_vnni)
  elseif(TARGETS_ARM AND CMAKE_SYSTEM_NAME STREQUAL Linux) # Apple's baseline has dot products
    list(APPEND variants armv8_dotprod)
  endif()
endif()
if(AGGLO_VARIANTS)
  string(REPLACE - _ wanted "${AGGLO_VARIANTS}")
  foreach(variant IN LISTS wanted)
    if(NOT variant IN_LIST variants)
      message(FATAL_ERROR "AGGLO_VARIANTS has ${variant}, but this compiler builds: ${variants}")
    endif()
  endforeach()
  set(variants ${wanted})
endif()
# agglo_level in cython/core/vector.h tests for the same features.
set(flags_x86_64_v3 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
set(flags_x86_64_v4 ${flags_x86_64_v3} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                    -mprefer-vector-width=512)
set(flags_x86_64_v4_vnni ${flags_x86_64_v4} -mavx512vnni -mavx512vpopcntdq)
set(flags_armv8_dotprod -march=armv8.2-a+dotprod)

function(add_module source name)
  cython_transpile(cython/${source}.pyx LANGUAGE C MODULE_NAME agglo.${name}
    CYTHON_ARGS -X ${directives} -I ${PROJECT_SOURCE_DIR}/cython
    OUTPUT ${name}.c OUTPUT_VARIABLE c_file)
  python_add_library(${name} MODULE ${c_file} WITH_SOABI)
  target_include_directories(${name} PRIVATE cython)
  target_compile_options(${name} PRIVATE ${ARGN})
  install(TARGETS ${name} DESTINATION agglo)
endfunction()

add_module(cpu _cpu)
foreach(variant IN LISTS variants)
  add_module(kernels _kernels_${variant} ${flags_${variant}})
endforeach()
