#include <nlohmann/json.hpp>

#include "cli/sandbox.hpp"
#include "convolt/files.hpp"

namespace convolt::test {
namespace {

using nlohmann::json;
using Values = std::vector<float>;

class RunCommand : public Sandbox {
 protected:
  RunCommand() {
    dir.write("pair.yaml", R"(
inputs: {a: [2, 1, 2], b: [1]}
layers:
  - mul: {name: product, from: [a, b]}
  - permute: {name: turned, order: [0, 3, 2, 1]}
outputs: [turned, product]
train: {precision: f32})");
    save_npy(dir / "a.npy",
             Tensor::from<float>({1, 2, 3, 4, 1, 2, 3, 4, 0, 0, 0, 1}, {3, 2, 1, 2}));
    save_npy(dir / "b.npy", Tensor::from<double>({1, 10, -1}, {3, 1}));
  }

  Values values_in(const std::string& file) const {
    const Tensor tensor = load_npy(dir / file);
    return {tensor.values().begin(), tensor.values().end()};
  }
};

TEST_F(RunCommand, SavesEachOutputAndListsThemInTheirOrder) {
  for (const char* batch : {"2", "8"}) {
    const json result = convolt({"run", "pair.yaml", "b=b.npy", "a=a.npy", "--out", "o", "--batch",
                                 batch, "--json"})
                            .json();
    EXPECT_EQ(result.at("files"), (json{"o/turned.npy", "o/product.npy"}));
    EXPECT_EQ(values_in("o/product.npy"), (Values{1, 2, 3, 4, 10, 20, 30, 40, 0, 0, 0, -1}));
    EXPECT_EQ(values_in("o/turned.npy"), (Values{1, 3, 2, 4, 10, 30, 20, 40, 0, 0, 0, -1}));
  }
}

TEST_F(RunCommand, TakesALoneInputWithOrWithoutItsName) {
  dir.write("lone.yaml", "{layers: [scale: {factor: 2}], train: {precision: f32}}");
  std::filesystem::copy_file(dir / "b.npy", dir / "lr=1.npy");
  for (const char* input : {"b.npy", "input=b.npy", "lr=1.npy"}) {
    std::filesystem::remove_all(dir / "o");
    EXPECT_EQ(convolt({"run", "lone.yaml", input, "--out", "o"}).out, "o/output.npy\n");
    EXPECT_EQ(values_in("o/output.npy"), (Values{2, 20, -2}));
  }
}

TEST_F(RunCommand, SaysWhatIsWrong) {
  const auto run_with = [&](Words inputs) {
    inputs.insert(inputs.begin(), {"run", "pair.yaml", "--out", ".", "--batch", "2"});
    return convolt(inputs);
  };
  save_npy(dir / "short.npy", Tensor({2, 1}));
  save_npy(dir / "product.npy", Tensor({3, 1}));
  EXPECT_TRUE(failed(run_with({"a.npy"}), 2, "such as a=x.npy"));
  EXPECT_TRUE(failed(run_with({"a=a.npy", "b.npy"}), 2, "NAME=FILE.npy"));
  EXPECT_TRUE(failed(run_with({"a=a.npy", "a=b.npy"}), 2, "twice"));
  EXPECT_TRUE(failed(run_with({"a=a.npy"}), 2, "'b' is missing"));
  EXPECT_TRUE(failed(run_with({"a=a.npy", "b=short.npy"}), 2, "'b' has 2 examples, but 'a' has 3"));
  EXPECT_TRUE(failed(run_with({"a=a.npy", "b=product.npy"}), 2, "product.npy"));
  EXPECT_EQ(values_in("product.npy"), (Values{0, 0, 0}));
}

TEST_F(RunCommand, IsWhereTheOtherCommandsSendSuchAModel) {
  EXPECT_TRUE(failed(convolt({"predict", "pair.yaml", "a.npy"}), 2, "convolt run"));
  EXPECT_TRUE(failed(convolt({"eval", "pair.yaml", "--data", "data"}), 2, "convolt run"));
  EXPECT_TRUE(failed(convolt({"train", "pair.yaml", "--data", "data"}), 2, "convolt run"));
  const json summary = convolt({"summary", "pair.yaml", "--json"}).json();
  EXPECT_EQ(summary.at("inputs"), (json{{"a", {2, 1, 2}}, {"b", {1}}}));
  EXPECT_EQ(convolt({"bench", "pair.yaml", "--seconds", "0", "--json"}).json().at("training"),
            false);
}

}  // namespace
}  // namespace convolt::test
