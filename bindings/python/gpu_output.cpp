#include "gpu_output.hpp"

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>

namespace convolt::python {

struct Memory {
  void* stream;
  DeviceTensor tensor;
};

namespace {

class Spares {
 public:
  static Spares& all() {
    static auto* const spares = new Spares;  // Outputs may outlive statics.
    return *spares;
  }

  Memory take(const DeviceStream& stream, const TensorSpec& spec) {
    std::list<Memory> taken;
    {
      const std::lock_guard lock(mutex_);
      const auto found = std::ranges::find_if(spares_, [&](const Memory& spare) {
        return spare.stream == stream.native() && spare.tensor.spec().matches(spec) &&
               spare.tensor.device().name() == stream.device().name();
      });
      if (found != spares_.end()) taken.splice(taken.end(), spares_, found);
    }
    return taken.empty() ? Memory{stream.native(), DeviceTensor(stream, spec)} : taken.front();
  }

  void give_back(const Memory& memory) {
    constexpr std::size_t most = 32;
    constexpr std::size_t most_bytes = std::size_t{1} << 30;
    std::list<Memory> dropped;  // Freed without the lock.
    const std::lock_guard lock(mutex_);
    spares_.push_front(memory);
    auto end = spares_.begin();
    for (std::size_t count = 0, bytes = 0;
         end != spares_.end() && count < most && bytes < most_bytes; ++end, ++count)
      bytes += end->tensor.spec().bytes();
    dropped.splice(dropped.end(), spares_, end, spares_.end());
  }

 private:
  std::mutex mutex_;
  std::list<Memory> spares_;  ///< The newest first.
};

}  // namespace

struct GpuOutput::Loan {
  explicit Loan(Memory lent) : memory(std::move(lent)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() {
    if (stays_on_its_stream) Spares::all().give_back(memory);
  }

  const Memory memory;
  std::atomic<bool> stays_on_its_stream = true;
};

GpuOutput::GpuOutput(const DeviceStream& stream, const TensorSpec& spec)
    : loan_(std::make_shared<Loan>(Spares::all().take(stream, spec))) {}

DeviceTensor GpuOutput::tensor() const {
  const DeviceTensor& own = loan_->memory.tensor;
  return DeviceTensor::view(own.device(), own.data(), own.spec(), loan_);
}

void GpuOutput::leave_its_stream() { loan_->stays_on_its_stream = false; }

}  // namespace convolt::python
