#include "frontends/yaml/syntax/print.hpp"

#include "frontends/dump.hpp"
#include "frontends/yaml/syntax/parse.hpp"

namespace convolt::test {
namespace {

using yaml::Node;

Node read(const std::string& text) { return yaml::parse(text, yaml::Place::named("net.yaml")); }

Lines awkward_texts() {
  Lines texts{"",           "null",   "Null",  "no",     "y",
              "1",          "0x1F",   ".inf",  "---",    "a - b",
              "-1 * width", "a ? b",  "a #b",  "\u0085", "a:\u00A0b",
              "\u2028",     "\uFEFF", "🐈\x7F", "\u009B", std::string(2000, 'a')};
  for (int code = 0; code < 0x80; ++code) {
    const std::string c(1, static_cast<char>(code));
    texts.insert(texts.end(), {c, "a" + c, c + "a", "a" + c + "b", "a" + c + " b", c + " a"});
  }
  return texts;
}

TEST(PrintYaml, GivesALineToEachLayerAndToShortValues) {
  const std::string text = R"(input: [3, 32, 32]
classes: [cat, "no", "null", "1", "y", "sea lion", "Käfer"]
blocks:
  unit:
    params: {width: null, wide: 2 * (width + 1), sizes: [], more: {}}
    layers:
      - conv: {channels: wide, kernel: [1, 3], if: width >= 8}
      - relu
layers:
  - unit: {width: 4}
train: {lr: 1e-08, gamma: -0.5, augment: {flip: true}}
)";
  EXPECT_EQ(yaml::print(read(text)), text);
}

TEST(PrintYaml, BreaksAValueThatPassesAHundredColumns) {
  const std::string name(87, 'a');
  const std::string longer = "classes: [" + name + ", b]\n";
  ASSERT_EQ(longer.size(), 102);
  EXPECT_EQ(yaml::print(read(longer)), "classes:\n  - " + name + "\n  - b\n");
  const std::string shorter = "classes: [" + name.substr(1) + ", b]\n";
  EXPECT_EQ(yaml::print(read(shorter)), shorter);
}

TEST(PrintYaml, AnyTextReadsBackAsAValueAndAsAKey) {
  for (const std::string& text : awkward_texts()) {
    for (const Node& value : {Node::plain(text), Node::string(text)}) {
      // A short list goes between brackets, and layers go line by line.
      Node list = Node::list();
      list.items = {value, Node::map()};
      list.items[1].set(text, value);
      Node root = Node::map();
      root.set("flow", list);
      root.set("layers", list);
      const std::string written = yaml::print(root);
      SCOPED_TRACE(written);
      EXPECT_EQ(written.find('\x7F'), std::string::npos);
      const Node back = read(written);
      ASSERT_EQ(back.items.size(), 2);
      for (const Node& entry : back.items) {
        ASSERT_EQ(entry.items.size(), 2);
        EXPECT_TRUE(entry.items[0].is_scalar());
        EXPECT_EQ(entry.items[0].text, text);
        ASSERT_NE(entry.items[1].find(text), nullptr);
        EXPECT_EQ(entry.items[1].find(text)->text, text);
      }
    }
  }
}

TEST(PrintYaml, WritesOnlyUtf8) {
  Node root = Node::map();
  root.set("name", Node::string("caf\xE9"));
  EXPECT_EQ(yaml::print(root), "name: \"café\"\n");
}

}  // namespace
}  // namespace convolt::test
