#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "convolt/progress.hpp"

namespace convolt {

/// A model's repository on the Hugging Face hub, seen through the cache that the hub's own tools
/// use.
class HubRepository {
 public:
  /// Throws if the bytes aren't a whole file of the right kind.
  using Check = std::function<void(std::string_view bytes)>;

  /// "OWNER/NAME", or "OWNER/NAME@REVISION".
  explicit HubRepository(const std::string& name);

  /// Where the cache has it, after a download if it hadn't. All files are of one commit. Only one
  /// that passes `check` enters the cache.
  std::filesystem::path file(const std::string& name, const Check& check,
                             const ProgressCallback& on_progress);

 private:
  void store(const std::string& name, const std::string& tag, std::string_view bytes) const;
  std::filesystem::path snapshot() const { return folder_ / "snapshots" / commit_; }

  std::string repository_;
  std::string revision_ = "main";
  std::filesystem::path folder_;
  std::string commit_;  ///< Empty until it is known.
};

}  // namespace convolt
