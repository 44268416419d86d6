#include "objective/task.hpp"

#include "report/thumbnail.hpp"

namespace convolt {

std::string Task::picture(const Examples& examples, int64_t index, const std::vector<std::string>&,
                          std::string_view text) const {
  return html::thumbnail(examples.read(index, 1), text);
}

}  // namespace convolt
