#include "formats/image/exif.hpp"

#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  const int orientation = exif_orientation(bytes).value_or(1);
  require(orientation >= 1 && orientation <= 8, "an orientation is 1 to 8");
}
