#include <nccl.h>

int main() { return *ncclGetLastError(nullptr); }
