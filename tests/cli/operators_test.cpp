#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/sandbox.hpp"
#include "convolt/files.hpp"
#include "formats/file.hpp"

namespace convolt::test {
namespace {

class OperatorCommands : public Sandbox {
 protected:
  std::vector<double> values(const std::string& file) const {
    const Tensor wide = load_npy(dir / file).to(DType::f64);
    return {wide.values<double>().begin(), wide.values<double>().end()};
  }
};

const std::string pooling = "max_pool: {kernel: 3, stride: 1}";
const std::string conv = "conv: {channels: 4, kernel: 2}";

TEST_F(OperatorCommands, OpReproducesTheVectors) {
  EXPECT_EQ(convolt({"vectors", conv, "--shape", "2x3x5x4", "--out", "v", "--json"})
                .json()
                .at("files")
                .size(),
            8);
  const Outcome outcome = convolt({"op", conv, "x=v/x.npy", "weight=v/weight.npy",
                                   "bias=v/bias.npy", "dy=v/dy.npy", "--out", "r/s"});
  EXPECT_EQ(outcome.out, "r/s/dbias.npy\nr/s/dweight.npy\nr/s/dx.npy\nr/s/y.npy\n") << outcome.err;
  EXPECT_EQ(load_npy(dir / "r/s/y.npy").shape(), (Shape{2, 4, 4, 3}));
  for (const std::string name : {"y.npy", "dx.npy", "dweight.npy", "dbias.npy"}) {
    const std::vector<double> expected = values("v/" + name);
    const std::vector<double> found = values("r/s/" + name);
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 2e-5);
  }

  convolt({"vectors", conv, "--shape", "2x3x5x4", "--out", "same"});
  convolt({"vectors", conv, "--shape", "2x3x5x4", "--out", "other", "--seed", "1"});
  EXPECT_EQ(values("same/x.npy"), values("v/x.npy"));
  EXPECT_NE(values("other/x.npy"), values("v/x.npy"));
}

TEST_F(OperatorCommands, OpTakesItsTypeFromXAndInfersUnlessToldToTrain) {
  save_npy(dir / "x.npy", Tensor::from(std::vector<double>(64, 1), {4, 16}));
  const auto dropped = [&](const Words& more) {
    Words words{"op", "dropout", "x=x.npy", "--out", "."};
    words.insert(words.end(), more.begin(), more.end());
    EXPECT_EQ(convolt(words).status, 0);
    return values("y.npy");
  };
  EXPECT_EQ(dropped({}), values("x.npy"));
  EXPECT_EQ(load_npy(dir / "y.npy").dtype(), DType::f64);
  EXPECT_NEAR(std::ranges::count(dropped({"--train", "--dtype", "f16"}), 2), 32, 16);
  EXPECT_EQ(load_npy(dir / "y.npy").dtype(), DType::f16);
  EXPECT_EQ(dropped({"--train", "--deterministic"}), dropped({"--train"}));
  EXPECT_NE(dropped({"--train", "--seed", "1"}), dropped({"--train", "--seed", "2"}));

  EXPECT_EQ(convolt({"op", "add", "x0=x.npy", "x1=x.npy", "--out", "."}).status, 0);
  EXPECT_EQ(values("y.npy"), std::vector<double>(64, 2));
}

TEST_F(OperatorCommands, VectorsWritesAHeaderWithTheSameNumbers) {
  Words words{"vectors", pooling, "--shape", "2x2x10x10", "--dy", "y", "--out", "."};
  convolt(words);
  words.insert(words.end(), {"--format", "header"});
  EXPECT_EQ(convolt(words).out, "./float32.h\n");
  EXPECT_EQ(values("dy.npy"), values("y.npy"));
  const std::string header = read_file(dir / "float32.h");
  EXPECT_NE(header.find("#define IN_SIZE 400\n#define OUT_SIZE 256\n"), std::string::npos);
  for (const auto& [array, file] :
       {std::pair{"input", "x.npy"}, {"output", "y.npy"}, {"gradient", "dx.npy"}}) {
    const char* next =
        &header.at(header.find('{', header.find(std::string("dtype ") + array + "[")) + 1);
    for (const double expected : values(file)) {
      char* end = nullptr;
      ASSERT_EQ(std::strtof(next, &end), expected) << array;
      next = end + std::size("f,") - 1;
    }
  }
  words.insert(words.end(), {"--dtype", "f64"});
  EXPECT_EQ(convolt(words).out, "./float64.h\n");
  EXPECT_NE(
      read_file(dir / "float64.h")
          .find(
              "#define TOL 1e-12\n#define CUDNN_DTYPE CUDNN_DATA_DOUBLE\n\ntypedef double stype;"),
      std::string::npos);
}

TEST_F(OperatorCommands, NameMistakes) {
  convolt({"vectors", conv, "--shape", "1x1x2x2", "--out", "."});
  const auto op = [&](Words words) {
    words.insert(words.begin(), {"op", "--out", "."});
    return convolt(words);
  };
  EXPECT_TRUE(failed(op({conv, "x=x.npy", "weight=weight.npy"}), 2, "needs 'bias'"));
  EXPECT_TRUE(
      failed(op({conv, "x=x.npy", "weight=x.npy", "bias=bias.npy"}), 2, "expected f32 4x1x2x2"));
  EXPECT_TRUE(failed(op({"relu", "x.npy"}), 2, "NAME=FILE"));
  EXPECT_TRUE(failed(op({"relu", "dy=dy.npy"}), 2, "x=FILE.npy"));
  EXPECT_TRUE(failed(op({"rleu", "x=x.npy"}), 2, "did you mean 'relu'"));
  EXPECT_TRUE(failed(op({"relu", "x=y.npy"}), 2, "would replace x=y.npy"));
  for (const char* shape : {"2x", "2x0", "2,3", "x"}) {
    EXPECT_TRUE(
        failed(convolt({"vectors", "relu", "--shape", shape, "--out", "."}), 2, "2x3x10x10"));
  }
}

TEST_F(OperatorCommands, TheExamplesRun) {
  EXPECT_EQ(run("pooling", {}).out, "9 9 9 9 \n0 0 0 0 0 0 36 0 0 0 0 0 0 0 0 0 \n");
  const std::string out = run("dropout", {}).out;
  const auto mask = [&](std::size_t line_end) { return out.substr(line_end - 32, 32); };
  EXPECT_EQ(mask(out.find("first mask")), mask(out.find("first mask again")));
  EXPECT_EQ(mask(out.find("second mask")), mask(out.find("its gradient")));
  EXPECT_NE(mask(out.find("first mask")), mask(out.find("second mask")));
}

}  // namespace
}  // namespace convolt::test
