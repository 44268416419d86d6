#include <fmt/format.h>

#include "formats/image/decode.hpp"
#include "formats/image_list.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

/// The task, the columns, and each row's answer.
std::string reading_of(std::string_view bytes, const ListHints& hints = {}) {
  const ImageList list = parse_image_list(bytes, has_image_extension, hints);
  std::string text = fmt::format("{}({})", list.task, fmt::join(list.columns, ","));
  for (const ImageList::Row& row : list.rows) {
    text +=
        fmt::format(" [{}{}{}]", row.label, fmt::join(row.values, ","), fmt::join(row.tags, ","));
  }
  return text;
}

testing::AssertionResult targets_refused(std::string_view bytes, std::string_view cause,
                                         const ListHints& hints = {}) {
  return fails_with(ErrorCode::invalid_data, {cause}, [&] { reading_of(bytes, hints); });
}

TEST(ListTargets, FractionsAreNumbersToLearn) {
  for (const char* bytes : {"file,age,size\na.png,1.5,2\nb.png,-3,400\n",
                            "file;age;size\r\na.png;1,5;2\r\nb.png;-3;4E2\r\n",
                            ",file,age,note,size\n0,a.png,1.5,old,2\n1,b.png,-3,,400.0\n",
                            "id,file,age,size,fold\n7,a.png,1.5,2,0\n8,b.png,-3,400,1\n"})
    EXPECT_EQ(reading_of(bytes), "regress(age,size) [1.5,2] [-3,400]") << bytes;
}

TEST(ListTargets, PointsAmongDecimalCommasAndGapsAreRefused) {
  EXPECT_TRUE(targets_refused("file;x;y\na.png;1,5;38,5\nb.png;2;1.031\n", "'1.031', whose point"));
  EXPECT_TRUE(targets_refused("file;x;y\na.png;1,5;38\nb.png;2;1.031\n", "'1.031', whose point"));
  EXPECT_EQ(reading_of("file;x\na.png;38\nb.png;1.125\n"), "regress(x) [38] [1.125]");
  for (const std::string gap : {"NaN", "n/a", "#DIV/0!"}) {
    EXPECT_TRUE(targets_refused("file,x,y,z\na.png," + gap + ",1.5,2\nb.png,3,4,5\n",
                                "line 2 has '" + gap + "' in column 'x'"));
  }
}

TEST(ListTargets, WholeNumbersNeedTheTaskNamed) {
  const char* counts = "file,cells\na.png,12\nb.png,3\n";
  EXPECT_EQ(reading_of(counts), "() [12] [3]");
  EXPECT_EQ(reading_of(counts, {"regress"}), "regress(cells) [12] [3]");
  EXPECT_TRUE(targets_refused("file,x,y\na.png,12,4\nb.png,3,5\n", "add --task regress"));
}

TEST(ListTargets, ColumnsOfZerosAndOnesAreLabels) {
  for (const char* bytes :
       {"file,cat,dog\na.png,1,1\nb.png,0,1\n", "file,cat,dog\na.png,1.0,1.0\nb.png,0.0,1.0\n",
        "file,cat,dog\na.png,TRUE,yes\nb.png,False,Yes\n"})
    EXPECT_EQ(reading_of(bytes), "multilabel(cat,dog) [1,1] [0,1]") << bytes;
}

TEST(ListTargets, OneHotColumnsNeedTheTaskNamed) {
  const char* bytes = "file,cat,dog\na.png,1,0\nb.png,0,1\n";
  EXPECT_TRUE(targets_refused(bytes, "--task classify or --task multilabel"));
  EXPECT_EQ(reading_of(bytes, {"classify"}), "() [cat] [dog]");
  EXPECT_EQ(reading_of(bytes, {"multilabel"}), "multilabel(cat,dog) [1,0] [0,1]");
}

TEST(ListTargets, TagsArePartedByAnyUsualMark) {
  for (const char* cell :
       {"cat dog", "cat;dog", "cat | dog", "\"cat, dog\"", "cat,dog", "\"['cat', 'dog']\""}) {
    EXPECT_EQ(
        reading_of(fmt::format("file,tags\na.png,{}\nb.png,\nc.png,cat\n", cell), {"multilabel"}),
        "multilabel() [cat,dog] [] [cat]")
        << cell;
  }
  EXPECT_EQ(reading_of("file,tags\na.png,red fox;cat\nb.png,red fox\n", {"multilabel"}),
            "multilabel() [red fox,cat] [red fox]");
}

TEST(ListTargets, AModelsNamesPickTheColumns) {
  EXPECT_EQ(reading_of("file,age,size\na.png,1.5,2\n", {"regress", {"size"}}), "regress(size) [2]");
}

TEST(ListTargets, NameTheCellThatIsNoAnswer) {
  EXPECT_TRUE(targets_refused("file,age\na.png,1.5\nb.png,\nc.png,2\n",
                              "line 3 has nothing in column 'age'"));
  EXPECT_TRUE(targets_refused("file,age\na.png,1.5\nb.png,NaN\nc.png,2\n", "line 3 has 'NaN'"));
  EXPECT_TRUE(
      targets_refused("file,cat,dog\na.png,1,0\nb.png,-1,1\n", "expected 0 or 1", {"multilabel"}));
  EXPECT_TRUE(targets_refused("file,price\na.png,\"1,250\"\nb.png,980\n", "thousands or decimals",
                              {"regress"}));
  EXPECT_TRUE(targets_refused("file,age\na.png,1,5\nb.png,2\n", "line 2 has 3 cells", {"regress"}));
  EXPECT_TRUE(targets_refused("file,kind\na.png,cat\n", "no column holds numbers", {"regress"}));
}

}  // namespace
}  // namespace convolt::test
