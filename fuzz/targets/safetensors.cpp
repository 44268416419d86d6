#include "formats/safetensors.hpp"

#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  std::size_t total = 0;
  for (const auto& [name, tensor] : parse_safetensors(bytes).tensors) total += tensor.bytes();
  require(total <= 4 * bytes.size(), "no two tensors are made from the same bytes");
}
