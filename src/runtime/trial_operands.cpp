#include "runtime/trial_operands.hpp"

#include <cmath>

#include "core/convert.hpp"
#include "core/sampling.hpp"
#include "runtime/tuner.hpp"

namespace convolt {
namespace {

constexpr int64_t pattern_size = 1 << 14;

}  // namespace

TrialOperands::TrialOperands(Backend& backend, Stream& stream, const Problem& problem)
    : backend_(backend), stream_(stream), problem_(problem) {
  for (const TensorType& type : problem.inputs) inputs_.push_back(filled(type));
  for (const TensorType& type : problem.outputs) outputs_.push_back(filled(type));
}

double TrialOperands::time(const Kernel& kernel, double to_beat) {
  double seconds = 0;
  with_work(kernel, [&](const Work& work) { seconds = time_work(stream_, work, to_beat); });
  return seconds;
}

void TrialOperands::run(const Kernel& kernel) {
  with_work(kernel, [&](const Work& work) {
    work();
    stream_.synchronize();
  });
}

void TrialOperands::fill_input(int slot, const Tensor& pattern) {
  fill(inputs_[slot], problem_.input(slot), pattern);
}

void TrialOperands::repeat_first_example() {
  const TensorType& type = problem_.input();
  repeat(inputs_[0], type, type.bytes() / type.shape[0]);
}

void TrialOperands::spoil_outputs() {
  const Tensor nans = Tensor::from(std::vector(1024, NAN), {1024});
  for (int slot = 0; slot < std::ssize(outputs_); ++slot) {
    fill(outputs_[slot], problem_.output(slot), nans.to(problem_.output(slot).dtype));
  }
}

std::vector<double> TrialOperands::read_output(int slot, int64_t first, int64_t count) {
  const DType dtype = problem_.output(slot).dtype;
  return download(static_cast<std::byte*>(outputs_[slot]) + first * size_of(dtype), dtype, count);
}

// They are gathered on the device, since each copy to the host would wait.
std::vector<double> TrialOperands::pick_from_output(std::span<const int64_t> offsets) {
  const DType dtype = problem_.output().dtype;
  const std::size_t size = size_of(dtype);
  const Buffer picked = backend_.allocate(offsets.size() * size);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    stream_.copy(picked.get() + i * size, static_cast<std::byte*>(outputs_[0]) + offsets[i] * size,
                 size);
  }
  return download(picked.get(), dtype, std::ssize(offsets));
}

std::vector<double> TrialOperands::download(const std::byte* memory, DType dtype, int64_t count) {
  Tensor stored({count}, dtype);
  stream_.copy(stored.data(), memory, stored.bytes());
  stream_.synchronize();
  std::vector<double> values(count);
  convert(stored.data(), type_of(stored), values.data(), type_of(stored).with(DType::f64));
  return values;
}

void* TrialOperands::filled(const TensorType& type) {
  if (!type.present()) return nullptr;
  void* memory = buffers_.emplace_back(backend_.allocate(type.bytes())).get();
  const int64_t count = std::min(type.size(), pattern_size);
  fill(memory, type,
       is_floating(type.dtype)
           ? uniform({count}, -1, 1, Random(0, RandomUse::filler)).to(type.dtype)
           : Tensor({count}, type.dtype));
  return memory;
}

void TrialOperands::fill(void* memory, const TensorType& type, const Tensor& pattern) {
  if (memory == nullptr) return;
  stream_.copy(memory, pattern.data(), std::min(pattern.bytes(), type.bytes()));
  repeat(memory, type, pattern.bytes());
}

void TrialOperands::repeat(void* memory, const TensorType& type, std::size_t period) {
  auto* bytes = static_cast<std::byte*>(memory);
  for (std::size_t done = period; done < type.bytes(); done *= 2) {
    stream_.copy(bytes + done, bytes, std::min(done, type.bytes() - done));
  }
  stream_.synchronize();
}

void TrialOperands::with_work(const Kernel& kernel, const std::function<void(const Work&)>& use) {
  const Buffer scratch = backend_.allocate(kernel.scratch_bytes);
  const Buffer constants = backend_.allocate(kernel.constant_bytes);
  const Launch launch{inputs_, outputs_, scratch.get(), constants.get(), &stream_};
  if (kernel.setup) kernel.setup(launch);
  use([&] { kernel.enqueue(launch); });
}

}  // namespace convolt
