#include "tasks/nce/alias_table.hpp"

#include <cmath>
#include <numeric>

namespace convolt {

AliasTable AliasTable::of(std::span<const float> counts) {
  const auto size = static_cast<int32_t>(counts.size());
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  AliasTable table{std::vector<float>(size, 1)};
  std::vector<double> mass;  // In units of one class's slot.
  std::vector<int32_t> light;
  std::vector<int32_t> heavy;
  for (int32_t i = 0; i < size; ++i) {
    table.alias.push_back(i);
    table.log_share.push_back(static_cast<float>(std::log(counts[i] / total)));
    mass.push_back(counts[i] / total * size);
    (mass[i] < 1 ? light : heavy).push_back(i);
  }
  // A heavy class fills up a light one's slot. Those left at the end are whole but for rounding.
  while (!light.empty() && !heavy.empty()) {
    const int32_t taker = light.back();
    const int32_t donor = heavy.back();
    light.pop_back();
    table.keep[taker] = static_cast<float>(mass[taker]);
    table.alias[taker] = donor;
    mass[donor] -= 1 - mass[taker];
    if (mass[donor] >= 1) continue;
    heavy.pop_back();
    light.push_back(donor);
  }
  return table;
}

}  // namespace convolt
