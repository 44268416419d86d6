find_package(OpenMP COMPONENTS CXX)
find_package(hwy 1.0 CONFIG)
# Debian's package file for oneDNN stops the configuration unless OpenCL's headers are installed.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

set(libraries hwy::hwy ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
set(includes ${DNNL_INCLUDE_DIR})
