#include "formats/image_list.hpp"

#include "formats/image/decode.hpp"
#include "formats/list_label.hpp"
#include "samples.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

using Names = std::vector<std::string>;

ImageList parse(std::string_view bytes) { return parse_image_list(bytes, has_image_extension); }

Names rows_of(std::string_view bytes) {
  Names rows;
  for (const ImageList::Row& row : parse(bytes).rows) rows.push_back(row.path + "=" + row.label);
  return rows;
}

testing::AssertionResult list_refused(std::string_view bytes, std::string_view cause) {
  return fails_with(ErrorCode::invalid_data, {cause}, [&] { parse(bytes); });
}

TEST(ImageList, ReadsTheSameListHoweverItIsSaved) {
  for (const Sample& sample : list_samples()) {
    SCOPED_TRACE(sample.name);
    EXPECT_EQ(rows_of(sample.bytes), (Names{"a.png=cat", "b.png=Käfer", "c.png=cat"}));
  }
}

TEST(ImageList, KeepsSeparatorsInNames) {
  EXPECT_EQ(rows_of("\"a; b.png\",\"5\"\" disk, old\"\n"), Names{"a; b.png=5\" disk, old"});
  EXPECT_EQ(rows_of("a,1.png;tench, Tinca\nb,2.png;shark, great, white\n"),
            (Names{"a,1.png=tench, Tinca", "b,2.png=shark, great, white"}));
}

TEST(ImageList, TakesANoBreakSpaceInALabelForASpace) {
  EXPECT_EQ(rows_of("a.png,red\u00A0fox\nb.png,red fox\n"),
            (Names{"a.png=red fox", "b.png=red fox"}));
}

TEST(ImageList, TakesAFirstLabelThatLooksLikeAComment) {
  EXPECT_EQ(rows_of("label,path\n#1,a.png\n#2,b.png\n"), (Names{"a.png=#1", "b.png=#2"}));
}

TEST(ImageList, NotesWhatItSkips) {
  EXPECT_EQ(parse("Pets\npath,label,age\na.png,cat,3\n").notes,
            (Names{"skipped lines without an example: 1", "skipped columns: age"}));
  EXPECT_EQ(parse("path,label\n\na.png,cat\n").notes, Names{});
}

TEST(ImageList, NamesTheLineWhereItWouldHaveToGuess) {
  EXPECT_TRUE(list_refused("a.png,cat\r\n\r\nb.png,\r\n", "line 3 has no label"));
  EXPECT_TRUE(list_refused("a.png,cat\n,dog\n", "line 2 has no path"));
  EXPECT_TRUE(
      list_refused("a.png,cat\nb.png,dog,small\n", "line 2 has more than a path and a label"));
  EXPECT_TRUE(list_refused("path,label\na.png,cat\nb.png,dog,small\n", "line 3 has 3 cells"));
  EXPECT_TRUE(list_refused("a.png,cat\nb.png,\"dog\nc.png,cat\n", "line 2 opens a quote"));
  EXPECT_TRUE(list_refused("a.png,\"cat\nb.png,\"dog\n", "line 1 has a label that runs over"));
  EXPECT_TRUE(list_refused("a.pgn,cat\nb.png,cat\n", "'a.pgn' is not an image"));
  EXPECT_TRUE(list_refused("a.png cat\nb.png\n", "no label"));
  EXPECT_TRUE(list_refused("path,label\n", "no row names an image"));
  EXPECT_TRUE(list_refused("PK\3\4", "workbook"));
  EXPECT_TRUE(list_refused("a.png" + std::string(20'000, ','), "limit"));
}

TEST(ImageList, AGapInTheLabelsIsNoClass) {
  EXPECT_TRUE(list_refused("a.png,cat\nb.png,#N/A\n", "line 2 has the spreadsheet error '#N/A'"));
  EXPECT_TRUE(list_refused("a.png,0\nb.png,NaN\nc.png,1\n", "line 2 has 'NaN'"));
  EXPECT_EQ(rows_of("a.png,nan\nb.png,roti\n"), (Names{"a.png=nan", "b.png=roti"}));
}

TEST(ImageList, KnowsNumbersFromNames) {
  EXPECT_TRUE(parse("a.png,10\nb.png,-1\nc.png,2.0\n").numbered);
  EXPECT_FALSE(parse("a.png,10\nb.png,J\n").numbered);
  for (const char* cell : {"10", "10.0", "10,00", "1.00E+01", "1.000000000000000000e+01"}) {
    EXPECT_EQ(read_label(cell), "10") << cell;
  }
  for (const char* cell : {"007", "1e3", "1.5", "1.000", "no", "=1+1", "1e+99", "v1.0"}) {
    EXPECT_EQ(read_label(cell), cell);
  }
}

}  // namespace
}  // namespace convolt::test
