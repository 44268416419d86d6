#include "convolt/loss_scaler.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "ops/optim/step.hpp"
#include "ops/tensor/utility.hpp"
#include "runtime/device_tensors.hpp"
#include "runtime/executor.hpp"
#include "session/operator/device_state.hpp"

namespace convolt {
namespace {

void check_settings(const LossScaling& settings) try {
  validate({.loss_scale = settings}, "the settings");
} catch (const Error& error) {
  throw Error(ErrorCode::invalid_argument, error.what());
}

void check_gradients(const DeviceStream& stream, const std::vector<DeviceTensor>& gradients) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const TensorSpec& spec = gradients[i].spec();
    expect_within_reach(stream, gradients[i], fmt::format("gradient {}", i));
    expect_writable(gradients[i], fmt::format("gradient {}", i));
    if (!is_floating(spec.dtype)) {
      fail(ErrorCode::invalid_argument, "gradient {} is {}; expected f16, bf16, f32 or f64", i,
           to_string(spec));
    }
    if (spec.size() > 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return gradients[i].data(); });
  for (std::size_t i = 1; i < order.size(); ++i) {
    if (!overlap(gradients[order[i - 1]], gradients[order[i]])) continue;
    fail(ErrorCode::invalid_argument,
         "gradients {} and {} overlap, so they would be unscaled twice", order[i - 1], order[i]);
  }
}

/// Cuts the tensors into pieces of about equal work, so that no kernel has to search the list.
std::vector<Stretch> cut_up(const std::vector<DeviceTensor>& tensors) {
  std::vector<Stretch> stretches;
  for (const DeviceTensor& tensor : tensors) {
    const DType dtype = tensor.spec().dtype;
    const std::size_t bytes = tensor.spec().bytes();
    for (std::size_t first = 0; first < bytes; first += Stretch::most_bytes) {
      const std::size_t taken = std::min<std::size_t>(bytes - first, Stretch::most_bytes);
      stretches.push_back({static_cast<std::byte*>(tensor.data()) + first,
                           static_cast<int32_t>(taken / size_of(dtype)), dtype});
    }
  }
  return stretches;
}

}  // namespace

struct LossScaler::Parts {
  DeviceState state;
  Kernel update_scale;

  std::vector<DeviceTensor> gradients;
  Buffer stretches;  ///< Null if the gradients have no elements.
  Kernel unscale;
  Kernel zero_on_overflow;

  DeviceTensor field(std::size_t offset, DType dtype) const {
    return DeviceTensor::view(state.stream().device(), state.memory().get() + offset, {{}, dtype},
                              state.memory());
  }
};

LossScaler::LossScaler(const DeviceStream& stream, const LossScaling& settings) {
  check_settings(settings);
  DeviceState state(stream, {.loss_scale = static_cast<float>(settings.initial)});
  Kernel update =
      plain_kernel(stream, {&update_scale_op, settings, {state_type()}, {state_type()}});
  parts_ = std::make_unique<Parts>(Parts{std::move(state), std::move(update)});
}

LossScaler::LossScaler(LossScaler&&) noexcept = default;
LossScaler& LossScaler::operator=(LossScaler&&) noexcept = default;
LossScaler::~LossScaler() = default;

void LossScaler::set_gradients(std::vector<DeviceTensor> gradients) {
  const DeviceStream& stream = parts_->state.stream();
  check_gradients(stream, gradients);
  const std::vector<Stretch> stretches = cut_up(gradients);
  Buffer table;
  if (!stretches.empty()) {
    const TensorType type{DType::u8, {static_cast<int64_t>(stretches.size() * sizeof(Stretch))}};
    table = Internals::executor(stream).backend().allocate(type.bytes());
    Internals::executor(stream).upload(table.get(),
                                       Tensor::view(stretches.data(), type.shape, type.dtype));
    parts_->unscale = plain_kernel(stream, {&unscale_op, {}, {type, state_type()}, {state_type()}});
    parts_->zero_on_overflow =
        plain_kernel(stream, {&zero_on_overflow_op, {}, {type, state_type()}, {}});
  }
  parts_->stretches = std::move(table);
  parts_->gradients = std::move(gradients);
}

void LossScaler::unscale() {
  const DeviceStream& stream = parts_->state.stream();
  std::byte* state = parts_->state.memory().get();
  Internals::executor(stream).stream().zero(state + offsetof(StepState, overflow), sizeof(int32_t));
  if (parts_->stretches == nullptr) return;
  enqueue(stream, parts_->unscale, {parts_->stretches.get(), state}, {state});
}

void LossScaler::update(ScaleUpdate options) {
  const DeviceStream& stream = parts_->state.stream();
  std::byte* state = parts_->state.memory().get();
  if (options.zero_on_overflow && parts_->stretches != nullptr) {
    enqueue(stream, parts_->zero_on_overflow, {parts_->stretches.get(), state}, {});
  }
  if (!options.stop_update) enqueue(stream, parts_->update_scale, {state}, {state});
}

DeviceTensor LossScaler::scale() const {
  return parts_->field(offsetof(StepState, loss_scale), DType::f32);
}

DeviceTensor LossScaler::overflow() const {
  return parts_->field(offsetof(StepState, overflow), DType::i32);
}

LossScaleState LossScaler::state() const {
  const StepState state = parts_->state.read();
  return {state.loss_scale, state.clean_run, state.overflow_run, state.overflow != 0};
}

void LossScaler::set_state(const LossScaleState& state) {
  const auto counts = [](int steps) {
    return steps >= 0 && steps < std::numeric_limits<int>::max();
  };
  if (!std::isnormal(state.scale) || state.scale < 0 || !counts(state.clean_steps) ||
      !counts(state.overflow_steps)) {
    fail(ErrorCode::invalid_argument,
         "the loss scale is {} with the counters {} and {}; expected a positive, finite scale and "
         "counters of 0 or more",
         state.scale, state.clean_steps, state.overflow_steps);
  }
  parts_->state.write({.loss_scale = state.scale,
                       .clean_run = state.clean_steps,
                       .overflow_run = state.overflow_steps,
                       .overflow = state.overflow ? 1 : 0});
}

}  // namespace convolt
