if(NOT CONVOLT_CUDA)
  return()
endif()

convolt_try_dependency(cuda "Building without the CUDA back end, which needs cuDNN 9, \
and CUDA 12.3 or later with a host compiler that it supports")
if(NOT CONVOLT_HAS_cuda)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/optional/cuda.cmake)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

# What writes and compiles kernels calls no GPU, so the tests link it too.
file(GLOB generator CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} generated/*.cpp)
list(REMOVE_ITEM generator generated/kernel.cpp)
add_library(convolt_cuda_generator OBJECT ${generator})
target_include_directories(convolt_cuda_generator PRIVATE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(convolt_cuda_generator PRIVATE fmt::fmt CUDA::toolkit PUBLIC ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
list(REMOVE_ITEM sources ${generator})
add_library(convolt_cuda MODULE ${sources})
# Hopper's warpgroup products exist only in the target 90a, whose code every such GPU runs.
set(architectures ${CMAKE_CUDA_ARCHITECTURES})
list(TRANSFORM architectures REPLACE "^90-real$" "90a-real")
list(TRANSFORM architectures REPLACE "^90$" "90a-real;90-virtual")
set_target_properties(convolt_cuda PROPERTIES CUDA_ARCHITECTURES "${architectures}")
target_compile_options(convolt_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  target_compile_options(convolt_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all;--compress-mode=size>")
endif()
target_link_libraries(convolt_cuda PRIVATE convolt_cuda_generator convolt_internal ${libraries})
# The module has its own copy of what it uses from the library, and exports none of it.
target_link_options(convolt_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,defs)
convolt_group_sources(convolt_cuda)
convolt_group_sources(convolt_cuda_generator)
