#include "dist/together.hpp"

#include <algorithm>

namespace convolt {
namespace {

void sum(const Communicator& ranks, std::vector<float>& values) {
  Tensor view = Tensor::view(values.data(), {std::ssize(values)});
  ranks.sum(view);
}

}  // namespace

bool on_any_rank(const Communicator& ranks, bool holds) {
  std::vector<float> count{holds ? 1.0F : 0.0F};
  sum(ranks, count);
  return count[0] > 0;
}

void read_together(const Communicator& ranks, const std::function<void()>& read) {
  if (ranks.size() == 1) return read();
  std::vector<float> failure;  // The error's code, and then its text.
  try {
    read();
  } catch (const Error& error) {
    if (!is_reading_error(error)) throw;
    const std::string_view text = error.what();
    failure.push_back(static_cast<float>(error.code()));
    failure.insert(failure.end(), text.begin(), text.end());
  }
  std::vector<float> lengths(ranks.size());
  lengths[ranks.rank()] = static_cast<float>(failure.size());
  sum(ranks, lengths);
  const auto first = std::ranges::find_if(lengths, [](float length) { return length > 0; });
  if (first == lengths.end()) return;

  // Only rank 0 can broadcast, so the others add zeros.
  if (first - lengths.begin() != ranks.rank()) failure.assign(static_cast<std::size_t>(*first), 0);
  sum(ranks, failure);
  throw Error(static_cast<ErrorCode>(failure[0]), std::string(failure.begin() + 1, failure.end()));
}

}  // namespace convolt
