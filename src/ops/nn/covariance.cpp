#include "ops/nn/covariance.hpp"

#include <algorithm>
#include <numeric>

#include "ops/definition.hpp"

namespace convolt {
namespace {

/// A tensor's values with a row for each channel, less that channel's mean.
struct Centred {
  std::vector<double> mean;
  std::vector<std::vector<double>> channels;

  Centred(const TensorType& type, std::span<const double> values) : channels(type.shape[1]) {
    for_each_element(type, [&](int64_t i, int64_t c) { channels[c].push_back(values[i]); });
    for (std::vector<double>& channel : channels) {
      mean.push_back(std::reduce(channel.begin(), channel.end()) / std::ssize(channel));
      for (double& value : channel) value -= mean.back();
    }
  }
};

int second_slot(const Problem& problem) {
  return problem.input(Covariance::b).present() ? Covariance::b : Covariance::a;
}

void covariance_forward(Operands& operands) {
  const Problem& problem = operands.problem();
  const Centred a(problem.input(Covariance::a), operands.input(Covariance::a));
  const Centred b(problem.input(second_slot(problem)), operands.input(second_slot(problem)));
  std::ranges::copy(a.mean, operands.output(Covariance::mean).begin());
  auto entry = operands.output(Covariance::matrix).begin();
  for (const std::vector<double>& row : a.channels) {
    for (const std::vector<double>& column : b.channels) {
      *entry++ = std::inner_product(row.begin(), row.end(), column.begin(), 0.0) / std::ssize(row);
    }
  }
}

int64_t covariance_flops(const Problem& problem) {
  return 2 * problem.input(Covariance::a).size() * problem.input(second_slot(problem)).shape[1];
}

}  // namespace

const OpDef covariance_op{"covariance", covariance_forward, nullptr, covariance_flops};

}  // namespace convolt
