#include "frontends/hub/http.hpp"

#include <cstdlib>
#include <exception>
#include <memory>

#include "core/fail.hpp"
#include "formats/system_library.hpp"
#include "formats/text_encoding.hpp"

#ifdef CONVOLT_CURL
#include <curl/curl.h>
#endif

namespace convolt {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return "";
}

#ifdef CONVOLT_CURL

namespace {

struct Curl {
  SystemLibrary library{"libcurl.so.4", "Downloads", "libcurl4"};
  CONVOLT_LIBRARY_FUNCTION(curl_easy_init);
  CONVOLT_LIBRARY_FUNCTION(curl_easy_cleanup);
  CONVOLT_LIBRARY_FUNCTION(curl_easy_setopt);
  CONVOLT_LIBRARY_FUNCTION(curl_easy_perform);
  CONVOLT_LIBRARY_FUNCTION(curl_easy_getinfo);
  CONVOLT_LIBRARY_FUNCTION(curl_easy_strerror);
};

/// What libcurl's callbacks work on. No exception may pass through libcurl.
struct Transfer {
  const ProgressCallback& on_progress;
  HttpResponse response;
  std::exception_ptr error;

  template <void (Transfer::*Take)(std::string_view)>
  static std::size_t callback(char* bytes, std::size_t, std::size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      (transfer.*Take)({bytes, count});
      return count;
    } catch (...) {
      transfer.error = std::current_exception();
      return 0;
    }
  }

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) response.headers.clear();  // Earlier ones were a proxy's.
    if (const std::size_t colon = line.find(':'); colon != std::string_view::npos)
      response.headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
  }

  void take_body(std::string_view bytes) {
    constexpr std::size_t most_bytes = std::size_t{8} << 30;
    if (response.body.size() > most_bytes)
      fail(ErrorCode::io, "the download passes the limit of 8 GiB");
    response.body += bytes;
    const long long total =
        std::strtoll(response.headers["content-length"].c_str(), nullptr, 10) >> 20;
    if (on_progress && total > 0)
      on_progress(std::min<long long>(std::ssize(response.body) >> 20, total), total);
  }
};

}  // namespace

HttpResponse http_get(const std::string& url, const std::string& token,
                      const ProgressCallback& on_progress) {
  static const Curl curl;
  const std::unique_ptr<CURL, decltype(curl.curl_easy_cleanup)> handle(curl.curl_easy_init(),
                                                                       curl.curl_easy_cleanup);
  if (!handle) throw std::bad_alloc();
  const auto set = [&](CURLoption option, auto value) {
    (curl.curl_easy_setopt)(handle.get(), option, value);
  };
  const auto set_text = [&](CURLoption option, const std::string& text) {
    if (!text.empty()) set(option, text.c_str());
  };
  Transfer transfer{on_progress};
  char reason[CURL_ERROR_SIZE] = {};
  const long patience =
      std::max(std::strtol(first_variable({"HF_HUB_DOWNLOAD_TIMEOUT"}).c_str(), nullptr, 10), 30L);
  set_text(CURLOPT_URL, url);
  set_text(CURLOPT_PROTOCOLS_STR, "http,https");
  set_text(CURLOPT_USERAGENT, "convolt/" CONVOLT_VERSION);
  set_text(CURLOPT_CAINFO,
           first_variable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}));
  set_text(CURLOPT_CAPATH, first_variable({"SSL_CERT_DIR"}));
  set_text(CURLOPT_XOAUTH2_BEARER, token);
  if (!token.empty()) set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, patience);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, patience);
  set(CURLOPT_ERRORBUFFER, &reason[0]);
  set(CURLOPT_HEADERFUNCTION, &Transfer::callback<&Transfer::take_header>);
  set(CURLOPT_WRITEFUNCTION, &Transfer::callback<&Transfer::take_body>);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEDATA, &transfer);

  const CURLcode code = curl.curl_easy_perform(handle.get());
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (code != CURLE_OK) {
    fail(ErrorCode::io, "the download failed: {}",
         printable(reason[0] != 0 ? reason : curl.curl_easy_strerror(code)));
  }
  const char* redirect = nullptr;
  (curl.curl_easy_getinfo)(handle.get(), CURLINFO_RESPONSE_CODE, &transfer.response.status);
  (curl.curl_easy_getinfo)(handle.get(), CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  return std::move(transfer.response);
}

#else

HttpResponse http_get(const std::string&, const std::string&, const ProgressCallback&) {
  fail(ErrorCode::unavailable,
       "this build can't download; install libcurl4-openssl-dev and build again, or give a folder "
       "with the model's config.json and model.safetensors");
}

#endif

}  // namespace convolt
