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

Image decode_file(const fs::path& file) { return parse_file(file, decode_image); }

ImageSize inspect_file(const fs::path& file) {
  constexpr std::size_t least_mapped = 256 << 10;
  const FileBytes bytes(file, least_mapped);
  return in_file(file, [&] { return inspect_image(bytes.view()); });
}

/// One pass over files that are to make a batch.
class FilePass {
 public:
  FilePass(std::span<const fs::path> files, const Shape& input) : files_(files) {
    if (!input.empty()) size_ = image_size_of(input);
    for (std::int64_t i = 0; input.empty() && i < std::ssize(files) && first_file_ == nullptr;
         ++i) {
      if (const std::optional<Image> first = attempt(i, decode_file)) {
        first_file_ = &files[i];
        size_ = first->size();
      }
    }
  }

  /// Empty if it was left to the images, and none can be read.
  ImageSize size() const { return size_; }

  DecodedFiles decode(double crop, const ProgressCallback& on_progress) {
    const auto decode_row = [&](std::int64_t i) {
      const std::optional<Image> image = attempt(i, decode_file);
      if (!image) return;
      expect_like_first(files_[i], image->size());
      fit_image(image->view(), size_, crop,
                result_.images.values<std::uint8_t>().data() + i * size_.bytes());
    };
    return run(std::ssize(files_), decode_row, on_progress);
  }

  DecodedFiles check(bool thoroughly, const ProgressCallback& on_progress) {
    const auto size_of_file = [&](const fs::path& file) {
      return thoroughly ? decode_file(file).size() : inspect_file(file);
    };
    const auto check_row = [&](std::int64_t i) {
      if (const auto size = attempt(i, size_of_file)) expect_like_first(files_[i], *size);
    };
    return run(0, check_row, on_progress);
  }

 private:
  DecodedFiles run(std::int64_t rows, const std::function<void(std::int64_t)>& task,
                   const ProgressCallback& on_progress) {
    if (size_.bytes() == 0) return std::move(result_);
    allocate(rows);
    try {
      run_tasks(std::ssize(files_), task, on_progress);
    } catch (const FoundColour&) {
      size_.channels = 3;
      return run(rows, task, on_progress);
    }
    return std::move(result_);
  }

  void allocate(std::int64_t rows) {
    try {
      result_.images = make_image_batch(rows, size_);
    } catch (const Error& error) {
      fail(error.code(), "{} images of {}x{} pixels: {}; use fewer, or a smaller model input", rows,
           size_.width, size_.height, error.what());
    }
  }

  /// What `read` makes of a file, or nothing if the file is at fault.
  template <class Read>
  auto attempt(std::int64_t index, const Read& read) -> std::optional<decltype(read(fs::path()))> {
    try {
      return read(files_[index]);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_data) throw;
      const std::lock_guard lock(mutex_);
      result_.unreadable.emplace(index, error);
      return std::nullopt;
    }
  }

  void expect_like_first(const fs::path& file, ImageSize found) const {
    if (first_file_ == nullptr) return;
    if (found.width != size_.width || found.height != size_.height) {
      reject_path(file,
                  "this image is {}x{} pixels, but {} is {}x{}; give the model an input, such as "
                  "'input: [3, 64, 64]', and all will be resized to it",
                  found.width, found.height, printable(first_file_->native()), size_.width,
                  size_.height);
    }
    if (found.channels > size_.channels) throw FoundColour();
  }

  std::span<const fs::path> files_;
  ImageSize size_;
  const fs::path* first_file_ = nullptr;  ///< The file that set the size, if one did.
  std::mutex mutex_;
  DecodedFiles result_;
};

}  // namespace

DecodedFiles decode_files(std::span<const fs::path> files, const Shape& input, double crop,
                          const ProgressCallback& on_progress) {
  return FilePass(files, input).decode(crop, on_progress);
}

DecodedFiles check_files(std::span<const fs::path> files, const Shape& input, bool thoroughly,
                         const ProgressCallback& on_progress) {
  return FilePass(files, input).check(thoroughly, on_progress);
}

ImageSize expected_size(std::span<const fs::path> files, const Shape& input) {
  return FilePass(files, input).size();
}

}  // namespace convolt
