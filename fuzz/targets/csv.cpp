#include <array>

#include "formats/image/decode.hpp"
#include "formats/image_list.hpp"
#include "formats/text_encoding.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  constexpr std::array tasks{"", "classify", "multilabel", "regress"};
  const ImageList list =
      parse_image_list(bytes, has_image_extension, {tasks[bytes.size() % tasks.size()]});
  for (const ImageList::Row& row : list.rows) {
    require(!row.path.empty(), "an example has a path");
    require(!list.task.empty() || !row.label.empty(), "an example of a class has a label");
    require(row.values.size() == list.columns.size(), "an example has a value for each column");
    require(as_utf8(row.label) == row.label, "a label is UTF-8");
  }
}
