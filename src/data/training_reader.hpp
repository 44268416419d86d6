#pragma once

#include <mutex>

#include "data/example_reader.hpp"
#include "data/masks/mask.hpp"
#include "data/random_crop.hpp"

namespace convolt {

/// How many rows an epoch has. Under `data.tile`, that is about as many tiles as cover the images,
/// and row i is a tile of example i modulo their count. Otherwise it is the examples.
std::int64_t rows_per_epoch(const Examples& examples);

/// Gives the rows of an epoch to any number of threads: examples as they are, or random parts of
/// their originals. `examples` must outlive it.
///
/// Originals that parts are cut from stay in memory once they are decoded, if all of them fit.
class TrainingReader {
 public:
  TrainingReader(const Examples& examples, const Recipe& recipe);

  std::int64_t input_bytes() const { return whole_.row_bytes(); }

  /// 0 unless the targets are streamed.
  std::int64_t target_bytes() const { return target_bytes_; }

  /// Throws `ErrorCode::invalid_data`, naming the file, if it can't be read.
  void read(std::int64_t epoch, std::int64_t row, void* input, void* target) const;

 private:
  struct Kept {
    std::mutex mutex;
    std::optional<Image> image;
    Mask mask;
  };

  /// Null if nothing is kept.
  const Kept* kept(std::int64_t index) const;
  Image cut_original(std::int64_t index, const std::function<PixelRect(ImageSize)>& pick) const;
  void read_tile(const RandomCrop& crop, std::int64_t row, void* input, void* target) const;

  const Examples& examples_;
  const Originals* const originals_;
  const ExampleReader whole_;
  const std::optional<CropArea> area_;
  const std::uint64_t seed_;
  std::int64_t target_bytes_ = 0;
  mutable std::vector<Kept> kept_;
};

}  // namespace convolt
