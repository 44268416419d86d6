#include <nlohmann/json.hpp>

#include "cli/sandbox.hpp"
#include "convolt/files.hpp"

namespace convolt::test {
namespace {

using nlohmann::json;
using Predict = Sandbox;

std::vector<float> values_of(const Tensor& tensor) {
  return {tensor.values().begin(), tensor.values().end()};
}

TEST_F(Predict, NamesTheBestClassesInTheOrderGiven) {
  train({"--out", "a"});
  const json result =
      convolt({"predict", "a", "data/test/red/1.bmp", "data/test", "--json"}).json();
  Words found;
  for (const json& row : result.at("predictions")) {
    const json& classes = row.at("guesses");
    found.push_back(row.value("file", "") + " " + classes.at(0).value("name", ""));
    EXPECT_GT(classes.at(0).at("probability"), classes.at(1).at("probability"));
  }
  EXPECT_EQ(found, (Words{"data/test/red/1.bmp red", "data/test/blue/0.bmp blue",
                          "data/test/red/0.bmp red", "data/test/red/1.bmp red"}));
}

TEST_F(Predict, SavesARowForEachInputWhateverItsKindAndTheBatch) {
  dir.write("peak.yaml", "{layers: [global_max_pool, flatten], train: {precision: f32}}");
  Tensor floats({3, 3, 4, 4});
  for (int i = 0; i < 9; ++i) floats.values()[16 * i] = static_cast<float>(i + 1);
  save_npy(dir / "floats.NPY", floats);
  write_images("black", 1, 0, 0);

  const Outcome outcome = convolt({"predict", "peak.yaml", "black", "floats.NPY", "black/0.bmp",
                                   "--batch", "2", "--top", "1", "--output", "y.npy"});
  EXPECT_EQ(outcome.out, R"(black/0.bmp: 1 (42.5%)
floats.NPY[0]: 2 (66.5%)
floats.NPY[1]: 2 (66.5%)
floats.NPY[2]: 2 (66.5%)
black/0.bmp: 1 (42.5%)
)") << outcome.err;
  const Tensor saved = load_npy(dir / "y.npy");
  ASSERT_EQ(saved.shape(), (Shape{5, 3}));
  EXPECT_EQ(values_of(saved.rows(1, 3)), (std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8, 9}));
  EXPECT_NEAR(saved.values()[13], 100 / 255.0, 1e-6);
}

TEST_F(Predict, SavesAnInnerLayer) {
  train({"--out", "a"});
  const Outcome outcome =
      convolt({"predict", "a", "data/test", "--layer", "stem", "--output", "y.npy"});
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(load_npy(dir / "y.npy").shape(), (Shape{3, 8, 2, 2}));
  EXPECT_TRUE(failed(convolt({"predict", "a", "data/test", "--layer", "stme", "--output", "y.npy"}),
                     2, "did you mean 'stem'?"));
}

TEST_F(Predict, NamesStayTextInJsonAndCannotSteerATerminal) {
  const Words names{"\x1b[2Jx", "1e3", "=1+1", "a\"b\nc", "no", "猫\xC2\x9B"};
  for (const std::string& name : names) write_images("odd/" + name, 3, 0, 0);
  const json trained =
      convolt({"train", "net.yaml", "--data", "odd", "--out", "a", "--json"}).json();
  EXPECT_EQ(trained.at("classes"), json(names));

  const std::string text =
      convolt({"predict", "a", "odd/" + names[3] + "/0.bmp", "--top", "6"}).out;
  for (const char* part : {"odd/a\"b\\x0ac/0.bmp: ", "\\x1b[2Jx (", "1e3 (", "no (", "猫\\x9b ("}) {
    EXPECT_NE(text.find(part), std::string::npos) << text;
  }
  EXPECT_EQ(text.find_first_of("\x1b\n"), text.size() - 1);
}

TEST_F(Predict, RefusesWhatItCannotDo) {
  dir.write("map.yaml", "{input: [3, 4, 4], layers: [relu]}");
  dir.write("empty/notes.txt", "no image");
  save_npy(dir / "x.npy", Tensor({2, 5}));
  const auto refuses = [&](Words words, std::string_view message) {
    words.insert(words.begin(), {"predict", "map.yaml"});
    return failed(convolt(words), 2, message);
  };
  EXPECT_TRUE(refuses({"data"}, "or --output"));
  EXPECT_TRUE(refuses({"data", "--layer", "0"}, "--output"));
  EXPECT_TRUE(refuses({"missing.png"}, "missing.png: No such file"));
  EXPECT_TRUE(refuses({"empty"}, "holds no image"));
  EXPECT_TRUE(refuses({"x.npy", "--output", "y.npy"}, "x.npy: "));
  EXPECT_TRUE(refuses({"x.npy", "--output", "./x.npy"}, "one of the inputs"));
  EXPECT_TRUE(refuses({"data", "--output", "none/y.npy"}, "folder doesn't exist"));
}

}  // namespace
}  // namespace convolt::test
