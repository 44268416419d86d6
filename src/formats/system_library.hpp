#pragma once

namespace convolt {

/// A library that is loaded when it is first needed, and stays loaded. Convolt then
/// starts without it, and its packages carry neither it nor what it links.
class SystemLibrary {
 public:
  /// Throws `ErrorCode::invalid_data`, as `function` does, with the `package` that Debian has for
  /// it. `users` are what needs it: "TIFF images".
  SystemLibrary(const char* soname, const char* users, const char* package);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(find(name));
  }

 private:
  void* find(const char* name) const;
  [[noreturn]] void fail_to_load() const;

  const char* soname_;
  const char* users_;
  const char* package_;
  void* handle_;
};

/// Declares a member that points to the function `name` of the member `library`, with the type that
/// the library's header gives it.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name that is declared.
#define CONVOLT_LIBRARY_FUNCTION(name) \
  decltype(&::name) name = library.function<decltype(::name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace convolt
