#include "formats/accents.hpp"
#include "formats/text_encoding.hpp"
#include "samples.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

TEST(Text, DecodesEachEncoding) {
  EXPECT_EQ(decode_text("\uFEFFé猫"), "é猫");
  EXPECT_EQ(decode_text("\x80 \xE9"), "€ é");
  EXPECT_EQ(decode_text(pack({0xFEFF, 0x732B, 0xD83D, 0xDC08}, 2)), "猫🐈");
  EXPECT_EQ(decode_text(pack({0xFEFF, 0x732B}, 2, std::endian::big)), "猫");
  EXPECT_EQ(decode_text(pack({'a', 0xE9}, 2)), "aé");
  EXPECT_EQ(decode_text(""), "");
}

TEST(Text, ShortTextsAreNotTakenForOtherCodePages) {
  const std::pair<const char*, const char*> spellings[] = {
      {"Käfer", "K\344fer"}, {"caffè", "caff\xE8"}, {"women’s", "women\x92s"},
      {"10 €", "10 \x80"},   {"20°", "20\xB0"},     {"bœuf", "b\x9Cuf"},
  };
  for (const auto& [utf8, windows] : spellings) {
    EXPECT_EQ(decode_text(utf8), utf8);
    EXPECT_EQ(decode_text(windows), utf8);
    EXPECT_EQ(decode_text(std::string("\uFEFF") + windows), utf8);
  }
  EXPECT_EQ(decode_text(pack({0x4E00, '\n', 0x4E8C, '\n'}, 2)), "一\n二\n");
  EXPECT_EQ(encoding_of(pack({0xFEFF, 0x732B}, 2)), encodings::utf16_little);
}

TEST(Text, AnyBytesMakeAName) {
  EXPECT_EQ(as_utf8("\x81\x80\x8D\x8F\x90\xFF\x9D"), "\u0081€\u008D\u008F\u0090ÿ\u009D");
  EXPECT_EQ(as_utf8("\xC0\xAF"), "À¯");                 // Too long a form of '/'.
  EXPECT_EQ(as_utf8("\xED\xA0\x80"), "í\u00A0€");       // A surrogate.
  EXPECT_EQ(as_utf8("\xF4\x90\x80\x80"), "ô\u0090€€");  // Beyond U+10FFFF.
  EXPECT_EQ(composed("caf\xE9"), "café");
}

TEST(Text, RefusesWhatIsNotText) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"not a text file"},
                         [] { decode_text("a long line with a zero" + pack({0})); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"UTF-16"}, [] {
    decode_text(pack({0xFEFF, 0xD83D, 'a'}, 2));
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"cut short", "byte 4"}, [] {
    decode_text(pack({0xFEFF, 'a'}, 2) + "b");
  }));
}

TEST(Text, NamesCannotSteerATerminal) {
  EXPECT_EQ(printable("\x1B[2J猫\n\xFF\xC2\x9B"), "\\x1b[2J猫\\x0a\\xff\\xc2\\x9b");
}

TEST(Text, AccentsComeApartAndTogether) {
  const std::pair<const char*, const char*> spellings[] = {
      {"caf\u00E9", "cafe\u0301"},
      {"Vi\u1EC7t", "Vie\u0323\u0302t"},
      {"\u0439", "\u0438\u0306"},
      {"\u30D1\u30F3\u30C0", "\u30CF\u309A\u30F3\u30BF\u3099"},
      {"\uAC1C\uACF0", "\u1100\u1162\u1100\u1169\u11B7"},
      {"\u0622", "\u0627\u0653"},
      {"\u0B95\u0BCA", "\u0B95\u0BC6\u0BBE"},
      {"m\u00B2 \uFB01 \uFF21", "m\u00B2 \uFB01 \uFF21"},
      {"\u0301猫 x\u0301", "\u0301猫 x\u0301"},
  };
  for (const auto& [together, apart] : spellings) {
    EXPECT_EQ(composed(apart), together);
    EXPECT_EQ(composed(together), together);
    EXPECT_EQ(decomposed(together), apart);
  }
  EXPECT_EQ(composed("e\u0302\u0323"), composed("e\u0323\u0302"));
}

TEST(Text, ANameLongerThanAnyPathKeepsItsAccents) {
  const std::string start(4093, 'a');
  EXPECT_EQ(composed(start + "e\u0301"), start + "\u00E9");
  EXPECT_EQ(composed(start + "ae\u0301"), start + "ae\u0301");
}

}  // namespace
}  // namespace convolt::test
