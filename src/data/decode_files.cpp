#include "data/decode_files.hpp"

#include <mutex>
#include <optional>

#include "core/parallel.hpp"
#include "data/fit.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// Thrown to start again when a batch taken for grey turns out to have colour in it.
struct FoundColour : std::exception {};

class BatchDecoder {
 public:
  BatchDecoder(std::span<const fs::path> files, const ProgressCallback& on_progress)
      : files_(files), on_progress_(on_progress) {}

  DecodedFiles in_size(ImageSize size) {
    allocate(size);
    std::uint8_t* target = result_.images.values<std::uint8_t>().data();
    const auto decode_row = [&](std::int64_t i) {
      const std::optional<Image> image = decode(i);
      if (!image) return;
      if (first_file_ != nullptr) expect_like_first(files_[i], image->size(), size);
      fit_image(image->view(), size, target + i * size.bytes());
    };
    run_tasks(std::ssize(files_), decode_row, on_progress_);
    return std::move(result_);
  }

  DecodedFiles in_own_size() {
    for (std::int64_t i = 0; i < std::ssize(files_); ++i) {
      const std::optional<Image> first = decode(i);
      if (!first) continue;
      first_file_ = &files_[i];
      try {
        return in_size(first->size());
      } catch (const FoundColour&) {
        return in_size({first->size().width, first->size().height, 3});
      }
    }
    return std::move(result_);
  }

 private:
  void allocate(ImageSize size) {
    try {
      result_.images = make_image_batch(std::ssize(files_), size);
    } catch (const Error& error) {
      fail(error.code(), "{} images of {}x{} pixels: {}; use fewer, or a smaller model input",
           files_.size(), size.width, size.height, error.what());
    }
  }

  std::optional<Image> decode(std::int64_t index) {
    try {
      return parse_file(files_[index], decode_image);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_data) throw;
      const std::lock_guard lock(mutex_);
      result_.unreadable.emplace(index, error);
      return std::nullopt;
    }
  }

  void expect_like_first(const fs::path& file, ImageSize found, ImageSize first) const {
    if (found.width != first.width || found.height != first.height) {
      reject_path(file,
                  "this image is {}x{} pixels, but {} is {}x{}; give the model an input, such as "
                  "'input: [3, 64, 64]', and all will be resized to it",
                  found.width, found.height, printable(first_file_->native()), first.width,
                  first.height);
    }
    if (found.channels > first.channels) throw FoundColour();
  }

  std::span<const fs::path> files_;
  const ProgressCallback& on_progress_;
  const fs::path* first_file_ = nullptr;  ///< The file that set the size, if one did.
  std::mutex mutex_;
  DecodedFiles result_;
};

}  // namespace

DecodedFiles decode_files(std::span<const fs::path> files, const Shape& input,
                          const ProgressCallback& on_progress) {
  BatchDecoder decoder(files, on_progress);
  return input.empty() ? decoder.in_own_size() : decoder.in_size(image_size_of(input));
}

}  // namespace convolt
