#pragma once

#include <memory>
#include <type_traits>

namespace convolt::cuda {

/// Whether this is the child of a fork, in which no call of CUDA's is safe.
bool is_forked();

/// Whether the vendors' objects are left to the system: while the process exits, when their
/// libraries may be gone already, and in the child of a fork, which doesn't own them.
bool is_exiting();

/// Makes `is_exiting` true before any library that is loaded by now cleans up.
void watch_for_exit();

template <auto Destroy>
struct Destroyer {
  /// A failure is dropped: nothing can be done about it.
  template <class Object>
  void operator()(Object* object) const noexcept {
    if (!is_exiting()) static_cast<void>(Destroy(object));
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
