#pragma once

#include <memory>
#include <span>

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"

namespace convolt {

class Program;
class Replica;

/// Training steps on examples that stay on the device: each step gathers and augments its own
/// batch there, so the host only has to ask for the next one.
class ResidentTraining {
 public:
  /// Copies the `rows`, which are checked inputs and fields by their bindings, to the device; the
  /// CPU uses them where they are. Compiles the step for each of `batch_sizes`, and tunes it for
  /// the first. `network` must outlive this object.
  ///
  /// A `window` onto a larger set is taken in turn. The caller keeps filling it, and the order with
  /// each example's index in that set.
  /// With a `replica`, the batches are those of all ranks together.
  ResidentTraining(Network& network, const NamedTensors& rows,
                   const std::vector<std::int64_t>& batch_sizes, bool window = false,
                   const Replica* replica = nullptr);
  ~ResidentTraining();

  /// Sets the order in which the steps take the examples, from `order[first]` on, and starts again
  /// at its end. `order` has an entry for each example.
  void set_order(std::span<const std::int32_t> order, std::int64_t first = 0);

  /// Tells how many epochs of the planned training are over, which picks the step's `Phase`.
  void set_epoch(std::int64_t epoch);

  /// Takes `count` steps at one of the batch sizes. On a GPU it returns before they are done.
  void take_steps(std::int64_t batch_size, std::int64_t count = 1);

  Program& program(std::int64_t batch_size);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Whether the examples may stay on the device: within their budget, and half of its memory.
bool fits_on(const Device& device, const Examples& examples);

}  // namespace convolt
