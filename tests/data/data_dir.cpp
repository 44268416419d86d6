#include "data_dir.hpp"

namespace convolt::test {

Ints values_of(const Tensor& tensor) {
  const Tensor whole = tensor.to(DType::i32, tensor.layout());
  return {whole.values<int>().begin(), whole.values<int>().end()};
}

Ints marks_of(const Examples& examples) {
  Ints marks(examples.size());
  for (int i = 0; i < examples.size(); ++i) marks[i] = values_of(examples.inputs.rows(i, 1))[0];
  return marks;
}

testing::AssertionResult has_note(const Dataset& data, std::string_view part) {
  for (const std::string& note : data.notes) {
    if (note.find(part) != std::string::npos) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the notes are " << testing::PrintToString(data.notes);
}

std::filesystem::path DataDir::image(const std::filesystem::path& name, int mark) const {
  return write(name, "P2 1 1 255 " + std::to_string(mark));
}

testing::AssertionResult DataDir::refuses(std::initializer_list<std::string_view> parts,
                                          const DataOptions& options) const {
  return fails_with(ErrorCode::invalid_data, parts, [&] { load(options); });
}

}  // namespace convolt::test
