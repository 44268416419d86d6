#include <zlib.h>

#include "formats/bytes.hpp"
#include "samples.hpp"

namespace convolt::test {
namespace {

/// 1.5 and -2.
std::string two_floats(int size, std::endian order) {
  if (size == 2) return pack({0x3E00, 0xC000}, 2, order);
  if (size == 4) return pack({0x3FC00000, 0xC0000000}, 4, order);
  return pack({std::bit_cast<std::int64_t>(1.5), std::bit_cast<std::int64_t>(-2.0)}, 8, order);
}

std::string npy_header(std::string_view type, std::string_view shape, bool fortran = false) {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
                     fortran ? "True" : "False", shape);
}

std::string idx_file(int type, const Shape& shape, const std::string& data) {
  return pack({0, 0, type, std::ssize(shape)}) + pack(shape, 4, big) + data;
}

}  // namespace

std::string npy_file(std::string_view header, std::string_view data, int version) {
  return fmt::format("\x93NUMPY{}{}{}{}", pack({version, 0}),
                     pack({std::ssize(header)}, version == 1 ? 2 : 4), header, data);
}

std::string safetensors_file(std::string_view header, std::string_view data) {
  return fmt::format("{}{}{}", pack({std::ssize(header)}, 8), header, data);
}

std::string gzip_file(std::string_view contents) {
  const std::int64_t size = std::ssize(contents);
  const auto sum = static_cast<std::int64_t>(crc32(0, unsigned_data(contents), contents.size()));
  const std::string stored_block = pack({1}) + pack({size, ~size}, 2) + std::string(contents);
  return pack({0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3}) + stored_block + pack({sum, size}, 4);
}

std::vector<ArraySample> npy_samples() {
  const auto pair = [](const char* name, const char* type, const std::string& data, DType dtype,
                       const std::vector<double>& values, int version = 1) {
    return ArraySample{name, npy_file(npy_header(type, "(2,)"), data, version), dtype, {2}, values};
  };
  return {
      pair("f16", "<f2", two_floats(2, little), DType::f16, {1.5, -2}),
      pair("f32", "<f4", two_floats(4, little), DType::f32, {1.5, -2}),
      pair("f64-big", ">f8", two_floats(8, big), DType::f64, {1.5, -2}),
      pair("version-2", "|u1", pack({0, 255}), DType::u8, {0, 255}, 2),
      pair("version-3", "|i1", pack({-128, 127}), DType::i32, {-128, 127}, 3),
      pair("bool", "|b1", pack({1, 0}), DType::i32, {1, 0}),
      pair("i16-big", ">i2", pack({-300, 2}, 2, big), DType::i32, {-300, 2}),
      pair("u16", "<u2", pack({65535, 2}, 2), DType::u16, {65535, 2}),
      pair("u32", "<u4", pack({4'000'000'000, 2}, 4), DType::i64, {4e9, 2}),
      pair("i64", "<i8", pack({-5'000'000'000, 2}, 8), DType::i64, {-5e9, 2}),
      {"fortran",
       npy_file(npy_header(">i4", "(2, 3, 2)", true),
                pack({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}, 4, big)),
       DType::i32,
       {2, 3, 2},
       {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}},
      {"scalar", npy_file(npy_header("|u1", "()"), pack({7})), DType::u8, {}, {7}},
      {"empty", npy_file(npy_header("<f4", "(0, 3)", true), ""), DType::f32, {0, 3}, {}},
      {"python-2",
       npy_file(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", pack({3, 4})),
       DType::u8,
       {1, 2},
       {3, 4}},
  };
}

std::vector<ArraySample> idx_samples() {
  const std::string bytes = idx_file(0x08, {1, 2, 2}, pack({1, 2, 3, 255}));
  const auto images = [](const char* name, const std::string& file) {
    return ArraySample{name, file, DType::u8, {1, 2, 2}, {1, 2, 3, 255}};
  };
  return {
      images("u8", bytes),
      images("gzipped", gzip_file(bytes)),
      images("two-members", gzip_file(bytes.substr(0, 6)) + gzip_file(bytes.substr(6))),
      {"i8", idx_file(0x09, {1}, pack({-3})), DType::i32, {1}, {-3}},
      {"i16", idx_file(0x0B, {1}, pack({-300}, 2, big)), DType::i32, {1}, {-300}},
      {"i32", idx_file(0x0C, {1}, pack({70000}, 4, big)), DType::i32, {1}, {70000}},
      {"f32", idx_file(0x0D, {2}, two_floats(4, big)), DType::f32, {2}, {1.5, -2}},
      {"f64", idx_file(0x0E, {2}, two_floats(8, big)), DType::f64, {2}, {1.5, -2}},
  };
}

std::vector<ArraySample> safetensors_samples() {
  return {
      {"f32",
       safetensors_file(R"({"a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}  )",
                        two_floats(4, little)),
       DType::f32,
       {1, 2},
       {1.5, -2}},
      {"bf16-unaligned",
       safetensors_file(R"({"a":{"dtype":"BF16","shape":[],"data_offsets":[1,3]},)"
                        R"("__metadata__":{"format":"pt"},)"
                        R"("b":{"dtype":"BOOL","shape":[1],"data_offsets":[0,1]},)"
                        R"("c":{"dtype":"I64","shape":[0,4],"data_offsets":[1,1]}})",
                        pack({1, 0xC0, 0x3F})),
       DType::bf16,
       {},
       {1.5}},
  };
}

}  // namespace convolt::test
