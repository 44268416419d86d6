#include "convolt/files.hpp"
#include "formats/file.hpp"
#include "formats/idx.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"
#include "samples.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using Values = std::vector<double>;

Values values_of(const Tensor& tensor) {
  const Tensor wide = tensor.to(DType::f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

void expect_parsed(const std::vector<ArraySample>& samples, Tensor (*parse)(std::string_view)) {
  for (const ArraySample& sample : samples) {
    SCOPED_TRACE(sample.name);
    const Tensor tensor = parse(sample.bytes);
    EXPECT_EQ(tensor.dtype(), sample.dtype);
    EXPECT_EQ(tensor.shape(), sample.shape);
    EXPECT_EQ(values_of(tensor), sample.values);
  }
}

template <class Parser>
testing::AssertionResult array_refused(Parser parse, const std::string& bytes,
                                       std::string_view cause) {
  return fails_with(ErrorCode::invalid_data, {cause}, [&] { parse(bytes); });
}

std::string npy_of(std::string_view type, std::string_view shape, std::string_view data = "") {
  return npy_file(fmt::format("{{'descr':{},'fortran_order':False,'shape':{}}}", type, shape),
                  data);
}

Tensor counting(DType dtype, Layout layout) {
  return Tensor::from<float>({0, 1, 2, 3, 4, 5}, {1, 2, 3}).to(dtype, layout);
}

constexpr DType all_dtypes[] = {DType::f16, DType::bf16, DType::f32, DType::f64,
                                DType::u8,  DType::i32,  DType::i64};

TEST(Npy, ReadsEveryForm) { expect_parsed(npy_samples(), parse_npy); }

TEST(Npy, WritesWhatNumPyWrites) {
  const TempDir dir;
  save_npy(dir / "a.npy", Tensor::from<std::int32_t>({1, -2}, {2}));
  std::string header = "{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(read_file(dir / "a.npy"), npy_file(header + '\n', pack({1, -2}, 4)));
}

TEST(Npy, ReadsBackEveryTypeChannelsFirst) {
  const TempDir dir;
  for (const DType dtype : all_dtypes) {
    save_npy(dir / "a.npy", counting(dtype, Layout::channels_last));
    const Tensor tensor = load_npy(dir / "a.npy");
    EXPECT_EQ(tensor.dtype(), dtype == DType::bf16 ? DType::f32 : dtype);
    EXPECT_EQ(tensor.shape(), (Shape{1, 2, 3}));
    EXPECT_EQ(values_of(tensor), (Values{0, 1, 2, 3, 4, 5}));
  }
}

TEST(Npy, NamesWhatIsWrong) {
  EXPECT_TRUE(array_refused(parse_npy, "PK\3\4", ".npz"));
  EXPECT_TRUE(array_refused(parse_npy, npy_file("{}", "", 4), "version is 4"));
  EXPECT_TRUE(array_refused(parse_npy, npy_file("{'descr': '<f4'}", ""), "lacks"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'|O'", "(1,)"), "Python objects"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'<U3'", "(1,)"), "text"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'<c8'", "(1,)"), "'c8'"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("[('a','<f4')]", "(1,)"), "named fields"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'<u8'", "(2,)", pack({0, -1}, 8)), "index 1"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'|u1'", "(1,)", "ab"), "takes 1 bytes"));
}

TEST(Npy, RefusesImpossibleSizes) {
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'<f4'", "(1000000, 1000000)"), "cut short"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'<f4'", "(4294967296, 4294967296)"), "4294967296"));
  EXPECT_TRUE(array_refused(parse_npy, npy_of("'<f4'", "(-1,)"), "-1"));
  EXPECT_TRUE(array_refused(parse_npy, "\x93NUMPY" + pack({2, 0}) + pack({1 << 30}, 4), "limit"));
}

TEST(Idx, ReadsEveryForm) { expect_parsed(idx_samples(), parse_idx); }

TEST(Idx, NamesWhatIsWrong) {
  const std::string huge = pack({0, 0, 8, 2}) + pack({1 << 20, 1 << 20}, 4, std::endian::big);
  const std::string valid = idx_samples()[0].bytes;
  std::string flipped = gzip_file(valid);
  flipped[flipped.size() - 9] ^= 1;
  EXPECT_TRUE(array_refused(parse_idx, "<html>", "not an IDX file"));
  EXPECT_TRUE(array_refused(parse_idx, huge, "cut short"));
  EXPECT_TRUE(array_refused(parse_idx, gzip_file(huge), "can't hold"));
  EXPECT_TRUE(array_refused(parse_idx, gzip_file(valid + "x"), "holds more"));
  EXPECT_TRUE(array_refused(parse_idx, flipped, "gzip file is damaged"));
}

TEST(Safetensors, ReadsEveryForm) {
  expect_parsed(safetensors_samples(),
                [](std::string_view bytes) { return parse_safetensors(bytes).tensors.at("a"); });
}

TEST(Safetensors, ReadsBackEveryTypeAndTheMetadata) {
  TensorArchive archive{.metadata = {{"step", "\"7\"\n"}}};
  for (const DType dtype : all_dtypes) {
    archive.tensors.emplace(name_of(dtype), counting(dtype, Layout::channels_last));
  }
  const TempDir dir;
  write_safetensors(dir / "w", archive);
  const TensorArchive read = read_safetensors(dir / "w");
  EXPECT_EQ(read.metadata, archive.metadata);
  ASSERT_EQ(read.tensors.size(), archive.tensors.size());
  for (const auto& [name, tensor] : read.tensors) {
    EXPECT_EQ(name_of(tensor.dtype()), name);
    EXPECT_EQ(values_of(tensor), (Values{0, 1, 2, 3, 4, 5}));
  }
}

TEST(Safetensors, NamesWhatIsWrong) {
  const auto entry = [](char name, int begin, int end, std::string_view type = "U8") {
    return fmt::format(R"("{}":{{"dtype":"{}","shape":[2],"data_offsets":[{},{}]}})", name, type,
                       begin, end);
  };
  const auto fails = [](const std::string& entries, std::string_view data, std::string_view cause) {
    return array_refused(parse_safetensors, safetensors_file("{" + entries + "}", data), cause);
  };
  EXPECT_TRUE(fails(entry('a', 0, 3), "abc", "tensor 'a': the shape 2 takes 2 bytes"));
  EXPECT_TRUE(fails(entry('a', 0, 2, "F8_E4M3"), "ab", "'F8_E4M3' isn't supported"));
  EXPECT_TRUE(fails(entry('a', 0, 2) + "," + entry('a', 2, 4), "abcd", "'a' twice"));
  EXPECT_TRUE(fails(entry('a', 0, 2) + "," + entry('b', 1, 3), "abc", "'b' starts at byte 1"));
  EXPECT_TRUE(fails(entry('a', 0, 2), "a", "cut short"));
  EXPECT_TRUE(fails(entry('a', 0, 2), "abc", "the file has 3"));
  EXPECT_TRUE(fails(R"("a":{"shape":)" + std::string(100'000, '['), "", "nests deeper"));
  EXPECT_TRUE(array_refused(parse_safetensors, pack({1LL << 40}, 8) + "{}", "limit"));
  EXPECT_TRUE(array_refused(parse_safetensors, "PK\3\4 and so on", "torch.save"));
}

}  // namespace
}  // namespace convolt::test
