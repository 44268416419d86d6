#include "formats/image/decode.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  if (bytes.starts_with('P')) decode_image(bytes);
}
