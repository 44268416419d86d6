#include "formats/npy.hpp"

#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  require(parse_npy(bytes).bytes() <= 4 * bytes.size(), "an array is in proportion to its file");
}
