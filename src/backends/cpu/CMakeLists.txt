convolt_try_dependency(cpu
  "Building without oneDNN, Highway and OpenMP, so 'cpu' will run the slow reference loops")
if(NOT CONVOLT_HAS_cpu)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/optional/cpu.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(convolt_objects PRIVATE ${sources})
target_compile_definitions(convolt_objects PUBLIC CONVOLT_CPU_BACKEND)
target_link_libraries(convolt_objects PRIVATE ${libraries})
target_include_directories(convolt_objects SYSTEM PRIVATE ${includes})
