#include <hwy/targets.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

static_assert(DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 206, "oneDNN 2.6 is needed");

int main() {
  return omp_pause_resource_all(omp_pause_soft) + dnnl_version()->major +
         static_cast<int>(hwy::SupportedTargets());
}
