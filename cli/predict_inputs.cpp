#include "predict_inputs.hpp"

#include <strings.h>

#include <algorithm>

#include "convolt/error.hpp"
#include "convolt/files.hpp"
#include "convolt/image.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& path, const std::string& reason) {
  throw Error(ErrorCode::invalid_data, path.string() + ": " + reason);
}

bool is_array(const fs::path& file) { return strcasecmp(file.extension().c_str(), ".npy") == 0; }

/// In its own shape, over a colour that no drawing has, so that it fails only if it can't be read.
Tensor decode_only(const fs::path& file) {
  ImageFit fit;
  fit.background = {101, 102, 103};
  return load_image(file, Shape(), fit);
}

Tensor load_batch(const fs::path& file, const Model& model, FloatValues floats) {
  const Tensor array = load_npy(file);
  if (array.empty()) refuse(file, "the array holds no examples");
  try {
    return to_batch(array, model, floats);
  } catch (const Error& error) {
    throw Error(error.code(), file.string() + ": " + error.what());
  }
}

}  // namespace

PredictInputs::PredictInputs(const std::vector<std::string>& paths, FloatValues floats)
    : floats_(floats) {
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) refuse(path, error.message());
    const auto found = fs::is_directory(status) ? find_images(path) : std::vector<fs::path>{path};
    if (found.empty()) refuse(path, "the folder holds no image");
    files_.insert(files_.end(), found.begin(), found.end());
  }
}

void PredictInputs::drop_unreadable() {
  std::erase_if(files_, [](const fs::path& file) {
    try {
      if (!is_array(file)) decode_only(file);
      return false;
    } catch (const Error& error) {
      tell("note: skipped " + printable(error.what()));
      return true;
    }
  });
  if (files_.empty()) throw Error(ErrorCode::invalid_data, "no image could be read");
}

Shape PredictInputs::common_shape() const {
  const auto shape_of = [&](const fs::path& file) {
    const Shape shape =
        (is_array(file) ? load_batch(file, Model(), floats_) : decode_only(file)).shape();
    return Shape(shape.begin() + 1, shape.end());
  };
  const auto sides_of = [](const Shape& shape) {
    return shape.empty() ? shape : Shape(shape.begin() + 1, shape.end());
  };
  const Shape first = shape_of(files_.front());
  for (const fs::path& file : std::span(files_).subspan(1)) {
    const Shape shape = shape_of(file);
    if (sides_of(shape) != sides_of(first)) {
      throw Error(
          ErrorCode::invalid_data,
          fmt::format("the model leaves its input's size open, and {} is {} where {} is {}; "
                      "give the size that it was trained at, as in --set 'input=[3,224,224]'",
                      file.string(), to_string(shape), files_.front().string(), to_string(first)));
    }
  }
  return first;
}

PredictInputs::Batch PredictInputs::next(const Model& model, std::int64_t most) {
  return is_array(files_[file_]) ? next_rows(model, most) : next_images(model, most);
}

PredictInputs::Batch PredictInputs::next_rows(const Model& model, std::int64_t most) {
  if (row_ == 0) array_ = load_batch(files_[file_], model, floats_);
  const std::int64_t end = std::min(row_ + most, array_.shape()[0]);
  Batch batch{array_.rows(row_, end - row_)};
  for (; row_ < end; ++row_) batch.rows.push_back({files_[file_], row_});
  if (row_ == array_.shape()[0]) {
    row_ = 0;
    ++file_;
  }
  return batch;
}

PredictInputs::Batch PredictInputs::next_images(const Model& model, std::int64_t most) {
  std::vector<fs::path> images;
  Batch batch;
  for (; file_ < files() && std::ssize(images) < most && !is_array(files_[file_]); ++file_) {
    images.push_back(files_[file_]);
    batch.rows.push_back({files_[file_]});
  }
  batch.inputs = load_images(images, model);
  return batch;
}

}  // namespace convolt::cli
