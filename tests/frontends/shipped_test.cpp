#include <algorithm>

#include "frontends/dump.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

Model shipped(const std::string& name) {
  return Model::load(source_dir() / "models" / (name + ".yaml"));
}

bool has_line(const Model& model, const std::string& line) {
  const Lines lines = wiring(model);
  return std::find(lines.begin(), lines.end(), line) != lines.end();
}

TEST(ShippedModels, WriteBackTheSame) {
  for (const char* name :
       {"lenet", "small", "speed", "resnet18", "resnet50", "mobilenet", "cifar10-fast"}) {
    const Model model = shipped(name);
    EXPECT_EQ(dump(Model::parse(model.to_yaml())), dump(model)) << name;
  }
}

TEST(ShippedModels, HaveTorchvisionsNames) {
  const Model resnet = shipped("resnet50");
  EXPECT_TRUE(has_line(resnet, "layer2.0.downsample.1: batch_norm(layer2.0.downsample.0)"));
  EXPECT_TRUE(has_line(resnet, "layer3.5.bn3: batch_norm(layer3.5.conv3)"));
  const Model mobilenet = shipped("mobilenet");
  EXPECT_TRUE(has_line(mobilenet, "features.1.conv.1: conv(features.1.conv.0.2)"));
  EXPECT_TRUE(has_line(mobilenet, "features.3.1: add(features.3.conv.3, features.2.conv.3)"));
  EXPECT_TRUE(has_line(mobilenet, "features.18.0: conv(features.17.conv.3)"));
}

}  // namespace
}  // namespace convolt::test
