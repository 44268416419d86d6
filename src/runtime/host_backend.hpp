#pragma once

#include "runtime/backend.hpp"

namespace convolt {

/// A back end whose memory is the host's and whose streams do their work at once. As it stands it
/// runs the reference loops and fuses nothing.
class HostBackend : public Backend {
 public:
  HostBackend(std::string name, std::string description);

  const DeviceInfo& info() const override { return info_; }
  bool shares_host_memory() const override { return true; }
  std::vector<Rewrite> rewrites() const override { return {}; }
  Buffer allocate(std::size_t bytes) override;
  std::unique_ptr<Stream> make_stream() override;
  std::unique_ptr<Stream> adopt_stream(void* native) override;
  std::vector<Candidate> candidates(const Problem& problem, const KernelOptions& options,
                                    Stream& stream) override;

 private:
  DeviceInfo info_;
};

}  // namespace convolt
