#include "runtime/trial_operands.hpp"

#include "core/sampling.hpp"
#include "runtime/tuner.hpp"

namespace convolt {

TrialOperands::TrialOperands(Backend& backend, Stream& stream, const Problem& problem)
    : backend_(backend), stream_(stream) {
  for (const TensorType& type : problem.inputs) inputs_.push_back(filled(type));
  for (const TensorType& type : problem.outputs) outputs_.push_back(filled(type));
}

double TrialOperands::time(const Kernel& kernel, double to_beat) {
  const Buffer scratch = backend_.allocate(kernel.scratch_bytes);
  const Buffer constants = backend_.allocate(kernel.constant_bytes);
  const Launch launch{inputs_, outputs_, scratch.get(), constants.get(), &stream_};
  if (kernel.setup) kernel.setup(launch);
  const Work work = [&] { kernel.enqueue(launch); };
  return time_work(stream_, work, to_beat);
}

std::byte* TrialOperands::allocated(std::size_t bytes) {
  return bytes == 0 ? nullptr : buffers_.emplace_back(backend_.allocate(bytes)).get();
}

void* TrialOperands::filled(const TensorType& type) {
  std::byte* memory = allocated(type.bytes());
  if (memory == nullptr) return nullptr;
  const int64_t count = std::min<int64_t>(type.size(), 1 << 14);
  const Tensor pattern = is_floating(type.dtype)
                             ? uniform({count}, -1, 1, Random(0, RandomUse::filler)).to(type.dtype)
                             : Tensor({count}, type.dtype);
  stream_.copy(memory, pattern.data(), pattern.bytes());
  for (std::size_t done = pattern.bytes(); done < type.bytes(); done *= 2) {
    stream_.copy(memory + done, memory, std::min(done, type.bytes() - done));
  }
  stream_.synchronize();
  return memory;
}

}  // namespace convolt
