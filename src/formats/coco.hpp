#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace convolt {

/// A file of annotations in COCO's JSON format.
struct Coco {
  /// An object's pixels: polygons, or else run lengths.
  struct Outline {
    std::vector<std::vector<float>> polygons;  ///< Each is x, y, x, y and so on.
    /// Of pixels outside and inside by turns, down each column from the left.
    std::vector<std::uint32_t> runs;

    bool empty() const { return polygons.empty() && runs.empty(); }
  };

  struct Object {
    int category = 0;  ///< Its place in `categories`.
    Outline outline;
  };

  struct Picture {
    std::string file;
    int width = 0;  ///< As stated; 0 if it isn't.
    int height = 0;
    std::vector<Object> objects;
  };

  struct Category {
    std::int64_t id = 0;
    std::string name;
  };

  std::vector<Picture> pictures;
  std::vector<Category> categories;  ///< By rising id.
};

/// Keeps no more of the text in memory than one annotation. Throws `ErrorCode::invalid_data`.
Coco parse_coco(std::string_view bytes);

/// Writes `value` to the object's pixels in an image. A pixel belongs to a polygon if its centre
/// does. Throws `ErrorCode::invalid_data` if the runs don't fit the image.
void paint(const Coco::Outline& outline, std::uint32_t value, int width, int height,
           std::uint32_t* image);

}  // namespace convolt
