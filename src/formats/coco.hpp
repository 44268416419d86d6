#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/true_box.hpp"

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
    std::optional<TrueBox> box;  ///< Without its label.
  };

  struct Picture {
    std::string file;
    int width = 0;  ///< As stated; 0 if it isn't.
    int height = 0;
    std::vector<Object> objects;
    std::string id;  ///< As JSON has it, so with quotes if it is text.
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

/// An entry of a file of results.
struct CocoResult {
  std::string picture;  ///< Its id, as `Coco::Picture` has it.
  std::int64_t category = 0;
  TrueBox box;  ///< Without its label.
  double score = 0;
};

std::vector<CocoResult> parse_coco_results(std::string_view bytes);
std::string write_coco_results(const std::vector<CocoResult>& results);

/// The id for an image that has only a name: a number if it is one, and else that text.
std::string coco_id_for(const std::string& name);

/// The same text for all of the ways to write an id in JSON, such as 7, "7" and "007".
std::string plain_coco_id(const std::string& id);

/// Writes `value` to the object's pixels in an image. A pixel belongs to a polygon if its centre
/// does. Throws `ErrorCode::invalid_data` if the runs don't fit the image.
void paint(const Coco::Outline& outline, std::uint32_t value, int width, int height,
           std::uint32_t* image);

}  // namespace convolt
