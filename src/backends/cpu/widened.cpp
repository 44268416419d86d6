#include "backends/cpu/widened.hpp"

#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/float16.hpp"
#include "ops/nn/weighted.hpp"
#include "ops/optim/optimizer.hpp"

namespace convolt::cpu {
namespace {

bool is_16_bit(const TensorType& type) {
  return type.present() && (type.dtype == DType::f16 || type.dtype == DType::bf16);
}

/// The operands of the float32 kernel: copies in scratch memory, where those of the problem have 16
/// bits.
class Copies {
 public:
  Copies(const Problem& problem, const Kernel& wide, Team team)
      : team_(team),
        inputs_(problem.inputs.size()),
        types_(problem.inputs),
        may_keep_outputs_(problem.attrs.has<UpdateRule>()) {
    types_.insert(types_.end(), problem.outputs.begin(), problem.outputs.end());
    plan_.add<std::byte>(static_cast<int64_t>(wide.scratch_bytes));
    addresses_ = plan_.add<void*>(std::ssize(types_));
    for (const TensorType& type : types_)
      slots_.push_back(plan_.add(is_16_bit(type) ? type.size() : 0));
  }

  std::size_t bytes() const { return plan_.bytes(); }

  /// Widens the inputs for which `is_read(slot)` holds.
  template <class Condition>
  Launch widen(const Launch& launch, const Condition& is_read) const {
    const std::span addresses(addresses_.in(launch.scratch), types_.size());
    for (std::size_t i = 0; i < types_.size(); ++i) {
      void* own = address(launch, i);
      addresses[i] = is_16_bit(types_[i]) ? slots_[i].in(launch.scratch) : own;
      if (!is_16_bit(types_[i])) continue;
      if (i < inputs_ ? is_read(i) : may_keep_outputs_) {
        in_shares(i, [&](int64_t first, int64_t count) {
          widen_floats(types_[i].dtype, static_cast<uint16_t*>(own) + first, count,
                       slots_[i].in(launch.scratch) + first);
        });
      }
      // An output that is updated in place shares its input's copy.
      for (std::size_t input = 0; i >= inputs_ && input < inputs_; ++input) {
        if (launch.inputs[input] == own) addresses[i] = addresses[input];
      }
    }
    return {addresses.first(inputs_), addresses.subspan(inputs_), launch.scratch, launch.constants,
            launch.stream};
  }

  void narrow(const Launch& wide, const Launch& launch) const {
    for (std::size_t i = inputs_; i < types_.size(); ++i) {
      if (!is_16_bit(types_[i])) continue;
      in_shares(i, [&](int64_t first, int64_t count) {
        narrow_floats(types_[i].dtype, static_cast<float*>(address(wide, i)) + first, count,
                      static_cast<uint16_t*>(address(launch, i)) + first);
      });
    }
  }

 private:
  void* address(const Launch& launch, std::size_t i) const {
    return i < inputs_ ? launch.inputs[i] : launch.outputs[i - inputs_];
  }

  template <class Body>
  void in_shares(std::size_t i, const Body& body) const {
    const int64_t size = types_[i].size();
    team_.for_elements(size).share(size, [&](Share share) { body(share.begin, share.size()); });
  }

  Team team_;
  std::size_t inputs_;
  Types types_;            ///< Of the inputs, and then of the outputs.
  bool may_keep_outputs_;  ///< An optimizer does, in a step that it skips.
  ScratchPlan plan_;
  Slot<void*> addresses_;
  std::vector<Slot<float>> slots_;
};

}  // namespace

Problem widened(Problem problem) {
  for (Types* types : {&problem.inputs, &problem.outputs}) {
    for (TensorType& type : *types) {
      if (is_16_bit(type) && !type.is_strided()) type.dtype = DType::f32;
    }
  }
  return problem;
}

Kernel between_conversions(const Problem& problem, const Kernel& wide, Team team) {
  const auto copies = std::make_shared<const Copies>(problem, wide, team);
  Kernel kernel{.scratch_bytes = copies->bytes(), .constant_bytes = wide.constant_bytes};
  // A kernel with a setup has packed its weight there.
  kernel.enqueue = [=](const Launch& launch) {
    const Launch inner = copies->widen(
        launch, [&](std::size_t slot) { return !wide.setup || slot != Weighted::weight; });
    wide.enqueue(inner);
    copies->narrow(inner, launch);
  };
  if (!wide.setup) return kernel;
  kernel.setup = [=](const Launch& launch) {
    wide.setup(copies->widen(launch, [](std::size_t slot) {
      return slot == Weighted::weight || slot == Weighted::bias;
    }));
  };
  return kernel;
}

}  // namespace convolt::cpu
