#pragma once

#include "convolt/tensor.hpp"
#include "runtime/backend.hpp"

namespace convolt {

/// A device as one network uses it: the back end, with streams of its own.
class Executor {
 public:
  explicit Executor(std::shared_ptr<Backend> backend);

  /// Does all of its work on this one stream.
  Executor(std::shared_ptr<Backend> backend, std::unique_ptr<Stream> stream);

  Backend& backend() { return *backend_; }
  int stream_count() const { return stream_count_; }

  /// Stream 0 is the one that callers use and wait for; the others are made when first asked for.
  Stream& stream(int index = 0);

  Buffer zeros(std::size_t bytes);

  /// The tensor's elements where kernels can read them: a copy, unless they can as it is. The
  /// buffer keeps an owning tensor's memory alive.
  Buffer place(const Tensor& tensor);

  /// These two follow the work enqueued so far, and wait.
  void upload(void* target, const Tensor& source);
  Tensor download(const void* source, const TensorType& type);

 private:
  std::shared_ptr<Backend> backend_;
  int stream_count_ = 1;
  std::vector<std::unique_ptr<Stream>> streams_;
};

}  // namespace convolt
