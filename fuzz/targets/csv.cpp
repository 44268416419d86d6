#include "formats/image/decode.hpp"
#include "formats/image_list.hpp"
#include "formats/text_encoding.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  for (const ImageList::Row& row : parse_image_list(bytes, has_image_extension).rows) {
    require(!row.path.empty() && !row.label.empty(), "an example has a path and a label");
    require(as_utf8(row.label) == row.label, "a label is UTF-8");
  }
}
