#include <nlohmann/json.hpp>

#include "cli/sandbox.hpp"
#include "convolt/files.hpp"
#include "formats/file.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using DataCommand = Sandbox;

TEST_F(DataCommand, CountsTheSplitsAsTheDataNamesThem) {
  const json result = convolt({"data", "data", "--json"}).json();
  EXPECT_EQ(result.at("task"), "classify");
  EXPECT_EQ(result.at("classes"), json({"blue", "red"}));
  EXPECT_EQ(result.at("splits"), json::parse(R"({"train": {"examples": 12, "class_counts": [6, 6]},
                                                 "test": {"examples": 3, "class_counts": [1, 2]}})"));
  EXPECT_FALSE(result.contains("examples"));
  fs::rename(dir / "data/test", dir / "data/val");
  EXPECT_EQ(convolt({"data", "data", "--json"}).json().at("splits").at("validation").at("examples"),
            3);
  EXPECT_EQ(convolt({"data", "data/train", "--json"}).json().at("splits"),
            json::parse(R"({"train": {"examples": 12, "class_counts": [6, 6]}})"));
}

TEST_F(DataCommand, ListsExamplesInTheirOwnSizeAndOrder) {
  dir.write("data/train/red/wide.pgm", "P2 3 1 255 1 2 3");
  const json examples = convolt({"data", "data/train", "--json", "--list"}).json().at("examples");
  ASSERT_EQ(examples.size(), 13);
  EXPECT_TRUE(std::ranges::is_sorted(examples, {}, [](const json& one) { return one.at("file"); }));
  EXPECT_EQ(examples.back(), json::parse(R"({"split": "train", "file": "data/train/red/wide.pgm",
                                             "width": 3, "height": 1, "label": 1})"));

  fs::create_directory(dir / "rows");
  save_npy(dir / "rows/train_x.npy", Tensor::from<float>({1, 2, 3, 1, 5}, {5, 1}));
  save_npy(dir / "rows/train_y.npy", Tensor::from<int>({0, 1, 1, 0, 0}, {5}));
  const json rows = convolt({"data", "rows", "--json", "--list", "--html=rows.html"}).json();
  for (int i = 0; i < 5; ++i)
    EXPECT_EQ(rows.at("examples").at(i).at("label"), i == 1 || i == 2 ? 1 : 0);
  EXPECT_EQ(rows.at("duplicates").at(0).at(1).at("row"), 3);
}

TEST_F(DataCommand, ShowsDuplicatesAndUnreadableFiles) {
  fs::copy_file(dir / "data/train/red/0.bmp", dir / "data/test/blue/again.bmp");
  dir.write("data/train/red/cut.bmp", "BM");
  EXPECT_TRUE(failed(convolt({"data", "data"}), 2, "cut.bmp"));
  const Outcome outcome = convolt({"data", "data", "--skip-unreadable"});
  EXPECT_NE(outcome.out.find("1 group of duplicates, 1 across splits and 1 across classes:\n"
                             "  data/train/red/0.bmp = data/test/blue/again.bmp"),
            std::string::npos)
      << outcome.out;
  EXPECT_EQ(convolt({"data", "data", "--skip-unreadable", "--json"}).json().at("unreadable").size(),
            1);
}

TEST_F(DataCommand, RefusesWhatTrainingWould) {
  fs::remove_all(dir / "data/train/red");
  EXPECT_TRUE(failed(convolt({"data", "data"}), 2, "isn't one of the training split's"));
  EXPECT_TRUE(failed(convolt({"data", "data/train"}), 2, "only one class"));
  EXPECT_TRUE(failed(convolt({"data", "data", "--task=detect"}), 2, "detect"));
}

TEST_F(DataCommand, DrawsEachClassAtTheModelsInput) {
  write_images("data/train/<b>&", 2, 90, 90);
  ASSERT_EQ(
      convolt({"data", "data", "--html=a.html", "--model=net.yaml", "--set=input=[1,6,5]"}).status,
      0);
  const std::string page = read_file(dir / "a.html");
  EXPECT_NE(page.find("at 5×6"), std::string::npos);
  EXPECT_NE(page.find("<h3>&#60;b&#62;&#38;</h3>"), std::string::npos);
  EXPECT_EQ(page.find("<b>&"), std::string::npos);
  std::size_t pictures = 0;
  for (std::size_t at = 0; (at = page.find("<img", at)) != std::string::npos; ++at) ++pictures;
  EXPECT_EQ(pictures, 17);
}

}  // namespace
}  // namespace convolt::test
