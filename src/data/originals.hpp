#pragma once

#include "convolt/dataset.hpp"
#include "data/boxes/image_boxes.hpp"
#include "data/masks/mask.hpp"
#include "data/provenance.hpp"

namespace convolt {

/// What decoding an image file showed.
struct FileFacts {
  Digest digest = 0;
  int width = 0;  ///< 0 if it can't be read.
  int height = 0;
  DType dtype = DType::u8;
};

/// A split's images before they were converted to the model's input: files, or else an array.
struct Originals {
  std::vector<std::filesystem::path> files;
  std::vector<FileFacts> facts;  ///< For each file.
  Tensor images;                 ///< N×C×H×W, channels last.
  ImageFit fit;
  std::vector<MaskFile> masks;  ///< For each file, if the targets came from those.
  std::shared_ptr<const MaskCoding> coding;
  std::vector<ImageBoxes> boxes;  ///< For each file, if the targets came from those.
  /// For each class of the boxes, its id in a file of COCO's results; -1 if the data lacks it.
  std::vector<std::int64_t> category_ids;

  std::int64_t size() const { return files.empty() ? images.shape()[0] : std::ssize(files); }
};

/// Whether so many bytes of pixels may be held in host memory, or have to be streamed.
bool fits_budget(std::int64_t bytes, const DataOptions& options);

}  // namespace convolt
