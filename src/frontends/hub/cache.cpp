#include "frontends/hub/cache.hpp"

#include <algorithm>
#include <locale>

#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "frontends/hub/http.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// Whether it is safe both in a URL and as the name of a file.
bool is_plain(std::string_view word) {
  return !word.empty() && word.size() <= 128 && word[0] != '.' &&
         std::ranges::all_of(word, [](char letter) {
           return std::isalnum(letter, std::locale::classic()) || letter == '.' || letter == '_' ||
                  letter == '-';
         });
}

bool is_on(const char* variable) {
  const std::string value = lower_case(first_variable({variable}));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

/// The hub's tools expand a leading tilde.
fs::path path_in(std::initializer_list<const char*> variables, const fs::path& fallback) {
  const std::string value = first_variable(variables);
  if (value.starts_with("~/")) return first_variable({"HOME"}) + value.substr(1);
  return value.empty() ? fallback : fs::path(value);
}

fs::path hub_home() {
  const fs::path caches =
      path_in({"XDG_CACHE_HOME"}, fs::path(first_variable({"HOME"})) / ".cache");
  return path_in({"HF_HOME"}, caches / "huggingface");
}

std::string first_line_of(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return "";
  const std::string text = read_file(file, 4096);
  return std::string(trimmed(std::string_view(text).substr(0, text.find('\n'))));
}

std::string token() {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const std::string given(trimmed(first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})));
  return !given.empty() ? given : first_line_of(path_in({"HF_TOKEN_PATH"}, hub_home() / "token"));
}

std::string endpoint() {
  std::string url = first_variable({"HF_ENDPOINT"});
  if (url.empty()) return "https://huggingface.co/";
  return url.ends_with('/') ? url : url + '/';
}

struct Download {
  std::string bytes;
  std::string commit;
  std::string tag;   ///< What the cache calls its blob.
  std::string size;  ///< As the hub states it beside a redirect.
};

void note_headers(Download& download, std::map<std::string, std::string>& headers) {
  const auto note = [&](std::string& field, const char* name) {
    if (field.empty()) field = headers[name];
  };
  note(download.commit, "x-repo-commit");
  note(download.size, "x-linked-size");
  note(download.tag, "x-linked-etag");
  if (!headers.contains("location")) note(download.tag, "etag");
  if (download.tag.starts_with("W/")) download.tag.erase(0, 2);
  std::erase(download.tag, '"');
}

/// Large files come from other hosts, which get no token.
Download download(const std::string& path, const ProgressCallback& on_progress) {
  constexpr int most_redirects = 10;
  const std::string hub = endpoint();
  std::string url = hub + path;
  Download result;
  for (int step = 0; step <= most_redirects; ++step) {
    const bool is_hub = url.starts_with(hub);
    HttpResponse response = http_get(url, is_hub ? token() : "", on_progress);
    if (is_hub) note_headers(result, response.headers);
    if (response.status == 200) {
      result.bytes = std::move(response.body);
      if (result.size.empty() || result.size == std::to_string(result.bytes.size())) return result;
      fail(ErrorCode::io, "the download has {} of {} bytes", result.bytes.size(),
           printable(result.size));
    }
    if (response.status == 401 || response.status == 403 || response.status == 404) {
      reject(
          "the hub has no {}, or doesn't allow it (HTTP {}). Check the name; a private or gated "
          "model also needs a token in HF_TOKEN",
          path, response.status);
    }
    if (response.redirect.empty())
      fail(ErrorCode::io, "the hub answers with HTTP {}", response.status);
    if (url.starts_with("https:") && !response.redirect.starts_with("https:"))
      fail(ErrorCode::io, "the hub redirects to an address without encryption");
    url = response.redirect;
  }
  fail(ErrorCode::io, "the hub redirects more than {} times", most_redirects);
}

void write(const fs::path& file, std::string_view bytes) {
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  replace_file(file, bytes);
}

}  // namespace

HubRepository::HubRepository(const std::string& name)
    : repository_(name.substr(0, name.find('@'))) {
  if (repository_ != name) revision_ = name.substr(repository_.size() + 1);
  const std::string owner = repository_.substr(0, repository_.find('/'));
  const std::string model = owner == repository_ ? "" : repository_.substr(owner.size() + 1);
  if (!is_plain(owner) || !is_plain(model) || !is_plain(revision_))
    reject("expected hf:OWNER/NAME, such as hf:timm/resnet18.a1_in1k");
  folder_ = path_in({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home() / "hub") /
            fmt::format("models--{}--{}", owner, model);
  constexpr std::size_t commit_digits = 40;
  commit_ =
      revision_.size() == commit_digits ? revision_ : first_line_of(folder_ / "refs" / revision_);
  if (!is_plain(commit_)) commit_.clear();
}

fs::path HubRepository::file(const std::string& name, const Check& check,
                             const ProgressCallback& on_progress) {
  if (std::error_code ignored; !commit_.empty() && fs::is_regular_file(snapshot() / name, ignored))
    return snapshot() / name;
  if (is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"))
    reject("its {} isn't in {}, and HF_HUB_OFFLINE forbids a download", name,
           printable(folder_.native()));
  const Download found = download(
      fmt::format("{}/resolve/{}/{}", repository_, commit_.empty() ? revision_ : commit_, name),
      on_progress);
  try {
    check(found.bytes);
  } catch (const Error& error) {
    fail(ErrorCode::io, "the download of {} is cut short or damaged: {}", name, error.what());
  }
  const bool is_new = commit_.empty();
  if (is_new) commit_ = is_plain(found.commit) ? found.commit : revision_;
  store(name, found.tag, found.bytes);
  if (is_new) write(folder_ / "refs" / revision_, commit_);
  return snapshot() / name;
}

/// As a link to a blob; or as a plain file, where there is no tag or no link can be made.
void HubRepository::store(const std::string& name, const std::string& tag,
                          std::string_view bytes) const {
  std::error_code error;
  if (is_plain(tag)) {
    write(folder_ / "blobs" / tag, bytes);
    fs::create_directories(snapshot(), error);
    fs::create_symlink(fs::path("../../blobs") / tag, snapshot() / name, error);
  }
  if (!fs::is_regular_file(snapshot() / name, error)) write(snapshot() / name, bytes);
}

}  // namespace convolt
