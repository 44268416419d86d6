find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
convolt_group_sources(test_support)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC convolt_whole GTest::gtest_main)
target_compile_definitions(test_support PRIVATE
  CONVOLT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CONVOLT_BINARY_DIR="${PROJECT_BINARY_DIR}")

# Optimising GoogleTest's macros takes longer than it saves.
add_compile_options(-O0)

set(discovery DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
# This one reads the free memory of the whole GPU, so no other test may run beside it.
set(alone *AThousandCycles*/cuda)

# Each folder that holds a *_test.cpp becomes one program, test_FOLDER.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
foreach(suite ${suites})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  list(FILTER sources EXCLUDE REGEX /ops/generated/)
  add_executable(test_${suite} ${sources})
  convolt_group_sources(test_${suite})
  target_link_libraries(test_${suite} PRIVATE test_support)
  gtest_discover_tests(test_${suite} TEST_FILTER -${alone} ${discovery})
endforeach()
gtest_discover_tests(test_session TEST_FILTER ${alone} ${discovery} RUN_SERIAL ON)

target_include_directories(test_bindings PRIVATE ${PROJECT_SOURCE_DIR}/bindings)

# These tests start the built programs and read their JSON.
find_package(nlohmann_json REQUIRED)
target_link_libraries(test_cli PRIVATE nlohmann_json::nlohmann_json)
add_dependencies(test_cli convolt_cli dropout one_at_a_time pooling word_model)

# These tests write their images with the libraries' encoders.
include(ImageLibraries)
target_compile_definitions(test_formats PRIVATE ${image_definitions})
foreach(package ${image_packages})
  target_include_directories(test_formats SYSTEM PRIVATE ${${package}_INCLUDE_DIRS})
  target_link_libraries(test_formats PRIVATE ${${package}_LIBRARIES})
endforeach()

# As a caller with CUDA code of its own.
if(TARGET convolt_cuda)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(test_session PRIVATE CUDA::cudart_static)
  set_source_files_properties(session/operator/operator_test.cpp
    PROPERTIES COMPILE_DEFINITIONS WITH_CUDA)

  # The generator of kernels needs CUDA's headers and NVRTC, but no GPU.
  target_sources(test_ops PRIVATE ops/generated/emulator.cpp ops/generated/generated_test.cpp)
  target_link_libraries(test_ops PRIVATE convolt_cuda_generator)
  set_source_files_properties(ops/generated/emulator.cpp
    PROPERTIES COMPILE_DEFINITIONS CONVOLT_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
endif()

# The CPU's kernels once more for each lesser instruction set.
foreach(isa AVX2 SSE4)
  add_test(NAME cpu_kernels_with_${isa} COMMAND test_ops --gtest_filter=*/cpu_*:*Formulas*cpu:Float16* --gtest_brief=1)
  set_tests_properties(cpu_kernels_with_${isa} PROPERTIES ENVIRONMENT CONVOLT_MAX_ISA=${isa})
endforeach()

# A GPU's once more, without what needs Ampere or Hopper.
add_test(NAME cuda_kernels_as_on_turing COMMAND test_ops
  --gtest_filter=*/cuda_conv_first:*/cuda_pooled_first:*/cuda_depthwise:*/cuda_step_grey)
set_tests_properties(cuda_kernels_as_on_turing PROPERTIES
  ENVIRONMENT CONVOLT_CUDA_CAPABILITY=75 SKIP_REGULAR_EXPRESSION "SKIPPED")

# Turing leaves norms unfolded, and Ampere folds them with products of single warps.
foreach(capability 75 80)
  add_test(NAME cuda_folded_norms_as_on_${capability} COMMAND test_session
    --gtest_filter=*FoldedNorms*cuda*)
  set_tests_properties(cuda_folded_norms_as_on_${capability} PROPERTIES
    ENVIRONMENT CONVOLT_CUDA_CAPABILITY=${capability} SKIP_REGULAR_EXPRESSION "SKIPPED")
endforeach()

# The description names the code that the dispatch reaches, so this shows that the limit holds.
add_test(NAME cpu_keeps_to_SSE4 COMMAND convolt_cli devices)
set_tests_properties(cpu_keeps_to_SSE4 PROPERTIES
  ENVIRONMENT CONVOLT_MAX_ISA=SSE4 FAIL_REGULAR_EXPRESSION "AVX")

include(Languages.cmake)
