#include "formats/image/decode.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) { decode_png(bytes); }
