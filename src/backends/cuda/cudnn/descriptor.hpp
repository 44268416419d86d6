#pragma once

#include <cudnn_graph.h>

#include <memory>
#include <string_view>
#include <vector>

namespace convolt::cuda {

/// Throws unless `status` is success, naming `call` and adding cuDNN's own explanation.
void check(cudnnStatus_t status, std::string_view call);

/// An object of cuDNN's backend API: made, given attributes, finalised and then read. Copies share
/// it, and it keeps alive the descriptors that it was made from.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const;

  Descriptor& set(Name name, cudnnBackendAttributeType_t type, int64_t count, const void* values);
  Descriptor& set(Name name, const std::vector<int64_t>& values);
  Descriptor& set(Name name, const std::vector<Descriptor>& parts);
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::vector{part}); }

  template <class T>
  Descriptor& set(Name name, cudnnBackendAttributeType_t type, T value) {
    return set(name, type, 1, &value);
  }

  /// For a descriptor that refers to `other` without having been given it.
  void keep(const Descriptor& other);

  Descriptor& finalize();

  /// False if cuDNN doesn't support what it describes. Throws for any other failure.
  bool try_finalize();

  /// Up to `most` values of an attribute.
  template <class T>
  std::vector<T> values(Name name, cudnnBackendAttributeType_t type, int64_t most = 1) const {
    std::vector<T> result(most);
    result.resize(read(name, type, most, result.data()));
    return result;
  }

  /// Up to `most` descriptors of an attribute, each of `type`.
  std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t type, int64_t most) const;

 private:
  struct Shared;

  int64_t read(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const;

  std::shared_ptr<Shared> shared_;
};

}  // namespace convolt::cuda
