#include "formats/box_labels.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  const VocLabels labels = parse_voc(bytes);
  require(labels.names.size() == labels.boxes.size(), "each box has a name");
  for (const TrueBox& box : labels.boxes)
    require(box.x0 <= box.x1 && box.y0 <= box.y1, "a box's corners are in order");
}
