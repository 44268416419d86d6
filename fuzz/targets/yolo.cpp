#include "formats/box_labels.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  for (const TrueBox& box : parse_yolo(bytes))
    require(box.x0 <= box.x1 && box.y0 <= box.y1 && box.label >= 0, "a box is well formed");
}
