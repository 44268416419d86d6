#include "backends/cuda/cudnn/descriptor.hpp"

#include <algorithm>
#include <array>

#include "backends/cuda/handle.hpp"
#include "core/fail.hpp"

namespace convolt::cuda {
namespace {

/// cuDNN also calls it unsupported when a part of the installation is missing or doesn't fit.
bool is_unsupported(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED &&
         status != CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE &&
         status != CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER;
}

}  // namespace

void check(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> reason{};
  cudnnGetLastErrorString(reason.data(), reason.size());
  const ErrorCode code = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
                             ? ErrorCode::out_of_memory
                         : is_unsupported(status) ? ErrorCode::unsupported
                                                  : ErrorCode::device;
  fail(code, "{} failed: {} {}", call, cudnnGetErrorString(status), reason.data());
}

struct Descriptor::Shared {
  std::vector<Descriptor> sources;
  Handle<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor> handle;
};

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : shared_(std::make_shared<Shared>()) {
  check(cudnnBackendCreateDescriptor(type, Into(shared_->handle)), "cudnnBackendCreateDescriptor");
}

cudnnBackendDescriptor_t Descriptor::get() const { return shared_->handle.get(); }

Descriptor& Descriptor::set(Name name, cudnnBackendAttributeType_t type, int64_t count,
                            const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values), "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(Name name, const std::vector<int64_t>& values) {
  return set(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& parts) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& part : parts) {
    handles.push_back(part.get());
    keep(part);
  }
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(handles), handles.data());
}

void Descriptor::keep(const Descriptor& other) { shared_->sources.push_back(other); }

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::try_finalize() {
  const cudnnStatus_t status = cudnnBackendFinalize(get());
  // A shape beyond an engine's limits may count as a bad parameter.
  if (is_unsupported(status) || CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM) {
    return false;
  }
  check(status, "cudnnBackendFinalize");
  return true;
}

int64_t Descriptor::read(Name name, cudnnBackendAttributeType_t type, int64_t most,
                         void* values) const {
  int64_t count = 0;
  check(cudnnBackendGetAttribute(get(), name, type, most, &count, values),
        "cudnnBackendGetAttribute");
  return std::min(count, most);
}

std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t type,
                                          int64_t most) const {
  std::vector<Descriptor> result;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < most; ++i) {
    handles.push_back(result.emplace_back(type).get());
    result.back().keep(*this);
  }
  result.erase(result.begin() + read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, handles.data()),
               result.end());
  return result;
}

}  // namespace convolt::cuda
