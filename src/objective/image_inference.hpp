#pragma once

#include "convolt/preprocessing.hpp"
#include "formats/image/image.hpp"
#include "objective/postprocessing.hpp"

namespace convolt {

/// One image of any size, and the network that is to look at it.
class ImageInference {
 public:
  virtual ~ImageInference() = default;

  virtual ImageSize size() const = 0;

  /// The Module's `values` for the image, once it is fitted to the input. Throws if it is plainly
  /// not what the weights were trained on.
  virtual std::vector<Tensor> run(const ImageFit& fit, const ValueIds& values,
                                  const Postprocessing& postprocessing) = 0;

  // For a task that makes batches of its own from the image.

  /// In host memory.
  virtual ImageView pixels() = 0;
  virtual std::vector<Tensor> predict(const Tensor& batch, const ValueIds& values) = 0;
};

}  // namespace convolt
