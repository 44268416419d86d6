#include "runtime/host_backend.hpp"

#include <chrono>
#include <cstring>

#include "core/fail.hpp"
#include "core/host_memory.hpp"
#include "ir/operands.hpp"

namespace convolt {
namespace {

class HostStream final : public Stream {
 public:
  void copy(void* target, const void* source, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(target, source, bytes);
  }

  void zero(void* target, std::size_t bytes) override { std::memset(target, 0, bytes); }
  void synchronize() override {}
  void wait_for(Stream&) override {}
  Work record(Work work) override { return work; }

  double time(const Work& work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

}  // namespace

HostBackend::HostBackend(std::string name, std::string description)
    : info_{std::move(name), std::move(description), host_memory_bytes()} {}

Buffer HostBackend::allocate(std::size_t bytes) { return allocate_host(bytes); }

std::unique_ptr<Stream> HostBackend::make_stream() { return std::make_unique<HostStream>(); }

std::unique_ptr<Stream> HostBackend::adopt_stream(void*) {
  fail(ErrorCode::invalid_argument, "the device '{}' has no streams to adopt", info_.name);
}

std::vector<Candidate> HostBackend::candidates(const Problem& problem, const KernelOptions&,
                                               Stream&) {
  return only("reference", {[problem](const Launch& launch) {
                Operands::run(problem, launch.inputs, launch.outputs);
              }});
}

}  // namespace convolt
