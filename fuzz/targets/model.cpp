#include "convolt/model.hpp"

#include "convolt/error.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  const std::string written = Model::parse(std::string(bytes)).to_yaml();
  try {
    require(Model::parse(written).to_yaml() == written, "a written model reads back the same");
  } catch (const Error& error) {
    require(false, error.what());
  }
}
