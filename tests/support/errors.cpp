#include "support/errors.hpp"

namespace convolt::test {

testing::AssertionResult fails_with(ErrorCode code, std::initializer_list<std::string_view> parts,
                                    const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.code() != code) {
      return testing::AssertionFailure()
             << "code " << static_cast<int>(error.code()) << " instead of "
             << static_cast<int>(code) << ": " << message;
    }
    for (const std::string_view part : parts) {
      if (message.find(part) == std::string_view::npos) {
        return testing::AssertionFailure() << "no \"" << part << "\" in: " << message;
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace convolt::test
