#pragma once

#include <algorithm>
#include <cmath>

#include "convolt/operator.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "runtime/executor.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace convolt::test {

using Values = std::vector<double>;
using Role = OperandInfo::Role;

inline Values doubles_of(const Tensor& tensor) {
  const Tensor wide = tensor.to(DType::f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

/// The length of a - b over that of b; NaN if either holds one.
inline double relative_error(const Values& a, const Values& b) {
  double error = a.size() == b.size() ? 0 : NAN;
  double length = 0;
  for (std::size_t i = 0; i < a.size() && i < b.size(); ++i) {
    error += (a[i] - b[i]) * (a[i] - b[i]);
    length += b[i] * b[i];
  }
  return std::sqrt(error / length);
}

/// A test with a stream on each device.
class StreamTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped()) stream_.emplace(device());
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): SetUp saw to it.
  const DeviceStream& stream() const { return *stream_; }

  DeviceTensor tensor(const Values& values, Shape shape, DType dtype = DType::f32) const {
    return DeviceTensor::from(stream(), Tensor::from(values, std::move(shape)).to(dtype));
  }

  DeviceTensor filled(const TensorSpec& spec, double value) const {
    return DeviceTensor::from(
        stream(), Tensor::from(Values(spec.size(), value), spec.shape).to(spec.dtype, spec.layout));
  }

  DeviceTensor random(const TensorSpec& spec, int seed = 0) const {
    return DeviceTensor::from(
        stream(),
        uniform(spec.shape, -1, 1, Random(seed, RandomUse::filler)).to(spec.dtype, spec.layout));
  }

  /// A view that starts `offset` elements into NaNs of its own.
  DeviceTensor shifted(const TensorSpec& spec, int offset) const {
    const auto whole =
        std::make_shared<DeviceTensor>(filled({{spec.size() + offset}, spec.dtype}, NAN));
    return DeviceTensor::view(device(),
                              static_cast<std::byte*>(whole->data()) + offset * size_of(spec.dtype),
                              spec, whole);
  }

  Values read(const DeviceTensor& tensor) const { return doubles_of(tensor.read(stream())); }

  /// Records `work` as a caller's CUDA graph would, and returns its replay.
  Work capture(const Work& work) const {
    return Internals::executor(stream()).stream().record(work);
  }

 private:
  std::optional<DeviceStream> stream_;
};

}  // namespace convolt::test
