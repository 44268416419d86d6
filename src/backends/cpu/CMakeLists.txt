find_package(OpenMP COMPONENTS CXX)
find_package(hwy 1.0 CONFIG QUIET)
# Debian's package file for oneDNN stops the configuration unless OpenCL's headers are installed.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(DNNL_LIBRARY dnnl)

if(NOT (OpenMP_CXX_FOUND AND hwy_FOUND AND DNNL_INCLUDE_DIR AND DNNL_LIBRARY))
  message(STATUS "oneDNN, Highway or OpenMP is missing: 'cpu' will run the slow reference loops")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(convolt_objects PRIVATE ${sources})
target_compile_definitions(convolt_objects PUBLIC CONVOLT_CPU_BACKEND)
target_link_libraries(convolt_objects PRIVATE hwy::hwy ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
target_include_directories(convolt_objects SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
