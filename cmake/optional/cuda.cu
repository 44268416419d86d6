#include <cublasLt.h>
#include <cudnn_graph.h>
#include <nvtx3/nvToolsExt.h>

#include <functional>  // An nvcc may accept the host's compiler, and still fail on its library.

int main() { return static_cast<int>(cudnnGetVersion() + cublasLtGetVersion()); }
