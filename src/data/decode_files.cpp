#include "data/decode_files.hpp"

#include <mutex>
#include <optional>

#include "core/parallel.hpp"
#include "data/digest.hpp"
#include "data/fit.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// Thrown to start again when a batch turns out to need colour, or 16 bits.
struct NeedsMore : std::exception {
  explicit NeedsMore(ImageSize larger) : size(larger) {}
  ImageSize size;
};

/// One pass over files that are to make a batch.
class FilePass {
 public:
  FilePass(std::span<const fs::path> files, const DataOptions& options)
      : files_(files), options_(options) {
    result_.facts.resize(files.size());
    if (!options.input.empty()) size_ = image_size_of(options.input);
    for (std::int64_t i = 0; size_.bytes() == 0 && i < std::ssize(files); ++i) {
      if (const std::optional<Image> first = decode(i)) {
        first_file_ = &files[i];
        size_ = {first->size().width, first->size().height, 1};
      }
    }
  }

  DecodedFiles run() && {
    if (size_.bytes() == 0) return std::move(result_);
    const std::int64_t count = std::ssize(files_);
    for (;;) {
      allocate(!options_.crop.tile && fits_budget(count * size_.bytes(), options_) ? count : 0);
      try {
        run_tasks(
            count, [this](std::int64_t i) { add(i); }, options_.on_progress);
        return std::move(result_);
      } catch (const NeedsMore& need) {
        size_ = need.size;
      }
    }
  }

 private:
  void allocate(std::int64_t rows) {
    result_.images = {};
    try {
      result_.images = make_image_batch(rows, size_);
    } catch (const Error& error) {
      fail(error.code(), "{} images of {}x{} pixels: {}; use fewer, or a smaller model input", rows,
           size_.width, size_.height, error.what());
    }
  }

  void add(std::int64_t index) {
    const std::optional<Image> image = decode(index);
    if (!image) {
      result_.facts[index] = {.digest = static_cast<Digest>(index)};  // Like no other.
      return;
    }
    const ImageSize found = image->size();
    expect_room_for(files_[index], found);
    result_.facts[index] = {digest_of(image->view()), found.width, found.height,
                            found.sample_bytes == 2 ? DType::u16 : DType::u8};

    // An image that will be streamed is converted too, so that no error waits for training.
    Tensor row =
        result_.images.empty() ? make_image_batch(1, size_) : result_.images.rows(index, 1);
    in_file(files_[index], [&] { fit_image(image->view(), size_, options_.crop, row.data()); });
  }

  /// Nothing if the file is at fault.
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

  void expect_room_for(const fs::path& file, ImageSize found) const {
    ImageSize needed = size_;
    needed.sample_bytes = std::max(size_.sample_bytes, found.sample_bytes);
    if (first_file_ != nullptr) {
      if (found.width != size_.width || found.height != size_.height) {
        reject_path(file,
                    "this image is {}x{} pixels, but {} is {}x{}; give the model an input, such as "
                    "'input: [3, 64, 64]', and all will be resized to it",
                    found.width, found.height, printable(first_file_->native()), size_.width,
                    size_.height);
      }
      if (found.channels > 2) needed.channels = 3;
    }
    if (needed != size_) throw NeedsMore(needed);
  }

  std::span<const fs::path> files_;
  const DataOptions& options_;
  ImageSize size_;                        ///< Empty if it is left to images that can't be read.
  const fs::path* first_file_ = nullptr;  ///< The file that set the size, if one did.
  std::mutex mutex_;
  DecodedFiles result_;
};

}  // namespace

DecodedFiles decode_files(std::span<const fs::path> files, const DataOptions& options) {
  return FilePass(files, options).run();
}

}  // namespace convolt
