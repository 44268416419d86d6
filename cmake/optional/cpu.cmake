find_package(OpenMP COMPONENTS CXX)
find_package(hwy 1.0 CONFIG)
# Debian's package file for oneDNN stops the configuration unless OpenCL's headers are installed.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

set(libraries hwy::hwy ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
set(includes ${DNNL_INCLUDE_DIR})

set(program [[
#include <hwy/targets.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

static_assert(DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 206, "oneDNN 2.6 is needed");

int main() {
  return omp_pause_resource_all(omp_pause_soft) + dnnl_version()->major +
         static_cast<int>(hwy::SupportedTargets());
}
]])
