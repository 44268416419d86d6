#include "convolt/dropout.hpp"

#include "core/fail.hpp"
#include "runtime/device_tensors.hpp"
#include "session/operator/prepared_operator.hpp"

namespace convolt {
namespace {

/// Operators take 2 to 5 axes. A mask knows only a batch, channels and positions.
DeviceTensor as_batch(const DeviceTensor& tensor) {
  TensorSpec spec = tensor.spec();
  const Extents e = type_of(spec).extents();
  if (spec.shape.size() < 2) spec.shape = {1, spec.size()};
  if (spec.shape.size() > 3) spec.shape = {e.batch, e.channels, e.positions};
  return DeviceTensor::view(tensor.device(), tensor.data(), std::move(spec));
}

}  // namespace

struct Dropout::Parts {
  DeviceState state;
  double rate;
  std::uint64_t seed;
  Session session;
  Staging staging;
  std::optional<PreparedOperator> last;

  /// Its program holds no memory, so a captured graph doesn't need it to stay in the cache.
  PreparedOperator& operator_for(const TensorSpec& spec) {
    if (last && last->operands()[0].spec.matches(spec)) return *last;
    return last.emplace(session, staging, state, std::vector{spec},
                        OperatorOptions{.training = true});
  }

  void apply(const DeviceTensor& from, const DeviceTensor& to, Blend blend, bool redraw) {
    expect_writable(to, "dropout's result");
    if (!from.spec().matches(to.spec())) {
      fail(ErrorCode::invalid_argument, "dropout reads {} and writes {}; expected the same",
           to_string(from.spec()), to_string(to.spec()));
    }
    if (from.spec().size() > 0) {
      const DeviceTensor x = as_batch(from);
      operator_for(x.spec()).forward({{"x", x}, {"y", as_batch(to)}}, blend, redraw);
    }
    // A call counts even if it needs no mask.
    if (redraw && (rate == 0 || from.spec().size() == 0)) state.advance_draw();
  }
};

Dropout::Dropout(const DeviceStream& stream, double rate, std::uint64_t seed) {
  if (!(rate >= 0 && rate <= 1)) {
    fail(ErrorCode::invalid_argument, "dropout's rate is {}; expected 0 to 1", rate);
  }
  const auto module = layer_module(*LayerDefs::find("dropout"), {{"p", rate}}, {{1}});
  parts_ = std::make_unique<Parts>(
      Parts{DeviceState(stream, {.seed = seed}), rate, seed, operator_session(module, stream, {})});
}

Dropout::Dropout(Dropout&&) noexcept = default;
Dropout& Dropout::operator=(Dropout&&) noexcept = default;
Dropout::~Dropout() = default;

double Dropout::rate() const { return parts_->rate; }

std::uint64_t Dropout::seed() const { return parts_->seed; }

std::uint64_t Dropout::position() const { return parts_->state.read().draw; }

void Dropout::set_position(std::uint64_t position) {
  parts_->state.write({.seed = parts_->seed, .draw = position});
}

void Dropout::forward(const DeviceTensor& x, const DeviceTensor& y, Blend blend) {
  parts_->apply(x, y, blend, true);
}

void Dropout::backward(const DeviceTensor& dy, const DeviceTensor& dx, Blend blend) {
  parts_->apply(dy, dx, blend, false);
}

}  // namespace convolt
