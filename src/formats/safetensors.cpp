#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/limits.hpp"
#include "formats/stored_array.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

constexpr std::array<std::pair<std::string_view, StoredType>, 13> types{{
    {"F16", {StoredType::floating, 2}},
    {"F32", {StoredType::floating, 4}},
    {"F64", {StoredType::floating, 8}},
    {"BF16", {StoredType::brain_floating, 2}},
    {"BOOL", {StoredType::boolean, 1}},
    {"I8", {StoredType::signed_integer, 1}},
    {"I16", {StoredType::signed_integer, 2}},
    {"I32", {StoredType::signed_integer, 4}},
    {"I64", {StoredType::signed_integer, 8}},
    {"U8", {StoredType::unsigned_integer, 1}},
    {"U16", {StoredType::unsigned_integer, 2}},
    {"U32", {StoredType::unsigned_integer, 4}},
    {"U64", {StoredType::unsigned_integer, 8}},
}};

StoredType type_with_tag(const std::string& name) {
  for (const auto& [known, type] : types) {
    if (known == name) return type;
  }
  reject("the type '{}' isn't supported; save it as float32", printable(name.substr(0, 20)));
}

std::string type_name(DType dtype) {
  for (const auto& [name, type] : types) {
    if (type == stored_type_of(dtype)) return std::string(name);
  }
  fail(ErrorCode::internal, "safetensors has no name for {}", name_of(dtype));
}

struct Entry {
  std::string name;
  StoredArray array;
  std::pair<std::int64_t, std::int64_t> range;  ///< Of bytes, from the end of the header.
};

struct Header {
  std::vector<Entry> entries;
  std::map<std::string, std::string> metadata;
};

Shape sizes_at(const Json& object, const char* key) {
  const auto list = object.find(key);
  const auto is_size = [](const Json& item) {
    return item.is_number_unsigned() && item.get<std::int64_t>() >= 0;
  };
  if (list == object.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    reject("expected '{}' with a list of sizes", key);
  }
  return list->get<Shape>();
}

Entry parse_entry(const std::string& name, const Json& object) {
  try {
    const Shape offsets = sizes_at(object, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      reject("expected 'data_offsets' to be a beginning and an end");
    }
    const StoredType type = type_with_tag(object.at("dtype").get<std::string>());
    const StoredArray array{type, sizes_at(object, "shape")};
    if (stored_bytes(array) != static_cast<std::size_t>(offsets[1] - offsets[0])) {
      reject("the shape {} takes {} bytes, but its offsets span {}", to_string(array.shape),
             stored_bytes(array), offsets[1] - offsets[0]);
    }
    return {name, array, {offsets[0], offsets[1]}};
  } catch (const Error& error) {
    fail_in(fmt::format("tensor '{}'", printable(name)), error);
  }
}

/// Takes each entry as the parser finishes it: a whole document would hide a duplicate key, and
/// could nest without bound.
Header parse_index(std::string_view text) {
  using Event = Json::parse_event_t;
  Header header;
  std::set<std::string> names;
  std::string name;
  const auto on_event = [&](int depth, Event event, Json& value) {
    if (depth > 3) reject("the safetensors header nests deeper than the format does");
    if (depth != 1 || event == Event::object_start) return true;
    if (event == Event::key) {
      name = value.get<std::string>();
      if (!names.insert(name).second) reject("the header names '{}' twice", printable(name));
      return true;
    }
    if (name == metadata_key) {
      if (!value.is_null()) value.get_to(header.metadata);
    } else {
      header.entries.push_back(parse_entry(name, value));
    }
    return false;
  };
  try {
    std::ignore = Json::parse(text, on_event);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    reject("the safetensors header is damaged: {}", printable(reason.substr(0, 200)));
  }
  return header;
}

void check_coverage(const std::vector<Entry>& entries, std::size_t data_bytes) {
  std::int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.range.first != end) {
      reject("tensor '{}' starts at byte {}; expected {}, where the one before it ends",
             printable(entry.name), entry.range.first, end);
    }
    end = entry.range.second;
  }
  if (static_cast<std::size_t>(end) != data_bytes) {
    reject("the tensors take {} bytes, but the file has {} for them{}", end, data_bytes,
           data_bytes < static_cast<std::size_t>(end) ? ": it is cut short" : "");
  }
}

void check_signature(std::string_view bytes) {
  if (bytes.size() > 8 && bytes[8] == '{') return;
  if (bytes.starts_with("PK") || bytes.starts_with("\x80\x02")) {
    reject(
        "this looks like a file from torch.save; write the state_dict with "
        "safetensors.torch.save_file instead");
  }
  reject("this is not a safetensors file");
}

Header read_index(ByteReader& reader) {
  check_signature(reader.rest());
  const auto length = reader.read<std::uint64_t>();
  if (length > limits::safetensors_header_bytes) {
    reject("the safetensors header claims {} bytes, and the limit is {}", length,
           limits::safetensors_header_bytes);
  }
  return parse_index(reader.take(length));
}

}  // namespace

TensorArchive parse_safetensors(std::string_view bytes) {
  ByteReader reader(bytes);
  Header header = read_index(reader);
  std::sort(header.entries.begin(), header.entries.end(),
            [](const Entry& a, const Entry& b) { return a.range < b.range; });
  check_coverage(header.entries, reader.rest().size());
  TensorArchive archive{.metadata = std::move(header.metadata)};
  for (const Entry& entry : header.entries) {
    archive.tensors[entry.name] = read_array(entry.array, reader.take(stored_bytes(entry.array)));
  }
  return archive;
}

TensorArchive read_safetensors(const std::filesystem::path& file) {
  return parse_file(file, parse_safetensors);
}

TensorArchive::Metadata read_safetensors_metadata(const std::filesystem::path& file) {
  const FileBytes bytes(file, 1);
  ByteReader reader(bytes.view());
  return in_file(file, [&] { return read_index(reader).metadata; });
}

void write_safetensors(const std::filesystem::path& file, const TensorArchive& archive) {
  serialize_safetensors(archive, [&](auto parts) { replace_file(file, parts); });
}

void serialize_safetensors(const TensorArchive& archive,
                           const std::function<void(std::span<const std::string_view>)>& take) {
  if (archive.tensors.contains(metadata_key)) {
    fail(ErrorCode::invalid_argument, "a tensor can't be called '{}'", metadata_key);
  }
  Json header = Json::object();
  if (!archive.metadata.empty()) header[metadata_key] = archive.metadata;
  std::vector<Tensor> stored;
  std::size_t end = 0;
  // The widest elements go first, so that every tensor is aligned for readers that map the file.
  for (std::size_t width = 8; width > 0; width /= 2) {
    for (const auto& [name, tensor] : archive.tensors) {
      if (size_of(tensor.dtype()) != width) continue;
      stored.push_back(tensor.to(tensor.dtype()));
      header[name] = {{"dtype", type_name(tensor.dtype())},
                      {"shape", tensor.shape()},
                      {"data_offsets", {end, end + tensor.bytes()}}};
      end += tensor.bytes();
    }
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.append((8 - text.size() % 8) % 8, ' ');
  const std::string length = bytes_of(text.size(), 8);
  std::vector<std::string_view> parts{length, text};
  for (const Tensor& tensor : stored) parts.push_back(bytes_of(tensor));
  take(parts);
}

}  // namespace convolt
