cmake_minimum_required(VERSION 3.18)
project(soccer_trt LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Python 3.11 COMPONENTS Interpreter Development.Module REQUIRED)
find_package(nanobind CONFIG REQUIRED)

file(GLOB kernel_sources CONFIGURE_DEPENDS src/soccer_trt/kernels/cpu/*.cpp)
nanobind_add_module(native NOMINSIZE ${kernel_sources})
target_include_directories(native PRIVATE src/soccer_trt/kernels)
target_compile_options(native PRIVATE -Wall -Wextra -Wno-psabi)
install(TARGETS native LIBRARY DESTINATION soccer_trt/kernels)

# A module of its own, so that running a model never loads OpenMP. It shares PyTorch's thread pool.
nanobind_add_module(native_training NOMINSIZE src/soccer_trt/kernels/training/layers.cpp)
target_compile_options(native_training PRIVATE -Wall -Wextra -fno-trapping-math)
find_package(OpenMP)
if(OpenMP_CXX_FOUND)
  target_link_libraries(native_training PRIVATE OpenMP::OpenMP_CXX)
endif()
install(TARGETS native_training LIBRARY DESTINATION soccer_trt/kernels)
