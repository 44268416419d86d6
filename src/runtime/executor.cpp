#include "runtime/executor.hpp"

#include "core/pages.hpp"

namespace convolt {

Executor::Executor(std::shared_ptr<Backend> backend)
    : backend_(std::move(backend)), stream_count_(backend_->stream_count()) {}

Executor::Executor(std::shared_ptr<Backend> backend, std::unique_ptr<Stream> stream)
    : backend_(std::move(backend)) {
  streams_.push_back(std::move(stream));
}

Stream& Executor::stream(int index) {
  while (std::ssize(streams_) <= index) streams_.push_back(backend_->make_stream());
  return *streams_[index];
}

Buffer Executor::zeros(std::size_t bytes) {
  Buffer buffer = backend_->allocate(bytes);
  if (backend_->shares_host_memory()) claim_pages(buffer.get(), bytes);
  stream().zero(buffer.get(), bytes);
  return buffer;
}

Buffer Executor::place(const Tensor& tensor) {
  if (backend_->shares_host_memory() && Launch::is_aligned(tensor.data())) {
    const auto owner = std::make_shared<Tensor>(tensor);
    return {owner, static_cast<std::byte*>(owner->data())};
  }
  Buffer buffer = backend_->allocate(tensor.bytes());
  upload(buffer.get(), tensor);
  return buffer;
}

void Executor::upload(void* target, const Tensor& source) {
  stream().copy(target, source.data(), source.bytes());
  stream().synchronize();
}

Tensor Executor::download(const void* source, const TensorType& type) {
  Tensor tensor(type.shape, type.dtype, type.layout);
  stream().copy(tensor.data(), source, tensor.bytes());
  stream().synchronize();
  return tensor;
}

}  // namespace convolt
