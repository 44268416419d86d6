#include "formats/idx.hpp"

#include "target.hpp"

void convolt::fuzz(std::string_view bytes) { parse_idx(bytes); }
