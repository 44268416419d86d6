#include "c/handles.hpp"

#include <mutex>
#include <set>
#include <unordered_map>

#include "c/calls.hpp"

namespace convolt::capi {
namespace {

struct Entry {
  std::shared_ptr<void> object;
  std::string_view kind;
  std::set<std::string> texts;
};

struct Table {
  std::mutex mutex;
  std::unordered_map<const void*, Entry> entries;
  std::set<std::string> texts;                    ///< Those of no handle.
  std::uintptr_t last = std::uintptr_t{1} << 44;  ///< No small number passes for a handle.
};

/// Never destroyed: other languages run finalisers while the process exits, and a GPU's objects
/// mustn't be freed then.
Table& table() {
  static auto* const only = new Table;
  return *only;
}

[[noreturn]] void fail_unknown(const char* argument) {
  fail(ErrorCode::invalid_argument, "'{}' is no handle, or has been destroyed", argument);
}

/// The object goes after the lock does, since that may take long or call a DLPack deleter.
Entry take_out(const void* handle) {
  const std::lock_guard lock(table().mutex);
  auto node = table().entries.extract(handle);
  if (node.empty()) fail_unknown("handle");
  return std::move(node.mapped());
}

}  // namespace

void* add_handle(std::shared_ptr<void> object, const char* kind) {
  const Entry entry{std::move(object), kind};
  const std::lock_guard lock(table().mutex);
  table().last += alignof(std::max_align_t);
  void* handle = reinterpret_cast<void*>(table().last);
  table().entries.emplace(handle, entry);
  return handle;
}

std::shared_ptr<void> find_handle(const void* handle, const char* kind, const char* argument) {
  expect_given(handle, argument);
  const std::lock_guard lock(table().mutex);
  const auto found = table().entries.find(handle);
  if (found == table().entries.end()) fail_unknown(argument);
  if (found->second.kind != kind) {
    fail(ErrorCode::invalid_argument, "'{}' is a {}; expected a {}", argument, found->second.kind,
         kind);
  }
  return found->second.object;
}

const char* keep_text(const void* handle, std::string text) {
  const std::lock_guard lock(table().mutex);
  const auto found = table().entries.find(handle);
  if (handle != nullptr && found == table().entries.end()) fail_unknown("handle");
  std::set<std::string>& texts = handle == nullptr ? table().texts : found->second.texts;
  return texts.insert(std::move(text)).first->c_str();
}

void expect_given(const void* pointer, const char* argument) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "'{}' is null", argument);
}

}  // namespace convolt::capi

convolt_status convolt_destroy(void* handle) {
  return convolt::capi::guarded(__func__, [&] {
    if (handle != nullptr) convolt::capi::take_out(handle);
  });
}
