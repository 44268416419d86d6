#pragma once

#include <memory>
#include <type_traits>

namespace convolt::cuda {

template <auto Destroy>
struct Destroyer {
  /// A failure is dropped: nothing can be done about it, and after `main` it is to be expected.
  template <class Object>
  void operator()(Object* object) const noexcept {
    static_cast<void>(Destroy(object));
  }
};

/// The one owner of a vendor's object: `Handle<cudaEvent_t, cudaEventDestroy>`.
template <class Pointer, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<Destroy>>;

/// Lets a vendor's call fill a Handle: `cudaEventCreate(Into(event))`.
template <class Owner>
class Into {
 public:
  explicit Into(Owner& owner) : owner_(owner) {}
  Into(const Into&) = delete;
  Into& operator=(const Into&) = delete;
  ~Into() { owner_.reset(made_); }

  operator typename Owner::pointer *() { return &made_; }

 private:
  Owner& owner_;
  typename Owner::pointer made_ = nullptr;
};

}  // namespace convolt::cuda
