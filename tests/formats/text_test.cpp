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

TEST(Text, RefusesWhatIsNotText) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"not a text file"},
                         [] { decode_text("a long line with a zero" + pack({0})); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"UTF-16"}, [] {
    decode_text(pack({0xFEFF, 0xD83D, 'a'}, 2));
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
      {"\u0301猫 x\u0301", "\u0301猫 x\u0301"},
  };
  for (const auto& [together, apart] : spellings) {
    EXPECT_EQ(composed(apart), together);
    EXPECT_EQ(composed(together), together);
    EXPECT_EQ(decomposed(together), apart);
  }
}

}  // namespace
}  // namespace convolt::test
