#include "exporter/web/web_config.h"

#include <fmt/format.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <functional>

#include "exporter/config/values.h"
#include "exporter/web/passwords.h"
#include "probes/base/file.h"
#include "probes/base/text.h"
#include "probes/base/yaml.h"

namespace rdmawatch::web {
namespace {

constexpr YamlLimits kWebLimits{.bytes = 1U << 20U, .values = 5'000};
constexpr std::size_t kLargestPem = 1U << 20U;

using Read = std::function<Result<void>(const std::string& key, const YAML::Node& value)>;
using ReadText = std::function<Result<void>(const std::string& key, const std::string& text)>;
using Keys = std::vector<std::pair<std::string_view, Read>>;

template <typename Pairs>
std::string names_in(const Pairs& pairs) {
  std::string names;
  for (const auto& pair : pairs) names += fmt::format("{}{}", names.empty() ? "" : ", ", pair.first);
  return names;
}

Result<void> each_entry(const YAML::Node& map,
                        const std::function<Result<void>(const YAML::Node&, const YAML::Node&)>& read) {
  if (map.IsNull()) return {};
  if (!map.IsMap()) return error(at_line(map, "expected `key: value` lines here"));
  for (const auto& entry : map) RDMAWATCH_TRY(read(entry.first, entry.second));
  return {};
}

Result<void> read_keys(const YAML::Node& map, const Keys& keys) {
  return each_entry(map, [&keys](const YAML::Node& name, const YAML::Node& value) -> Result<void> {
    const auto key = std::ranges::find(keys, name.Scalar(), &Keys::value_type::first);
    if (key == keys.end()) {
      return error(at_line(name, fmt::format("{} is not supported; the keys here are: {}",
                                             quote(name.Scalar()), names_in(keys))));
    }
    return value.IsNull() ? Result<void>() : key->second(name.Scalar(), value);
  });
}

Read single(ReadText read) {
  return [read = std::move(read)](const std::string& key, const YAML::Node& value) {
    const auto done = value.IsScalar() ? read(key, value.Scalar()) : error("it takes a single value");
    return done.map_error([&](const std::string& why) { return at_line(value, key + ": " + why); });
  };
}

Read list_of(ReadText read) {
  return [item = single(std::move(read))](const std::string& key, const YAML::Node& list) -> Result<void> {
    if (!list.IsSequence()) return error(at_line(list, key + " is a list; write it like [a, b]"));
    for (const YAML::Node& value : list) RDMAWATCH_TRY(item(key, value));
    return {};
  };
}

template <typename T>
Result<T> choose(const std::string& text, std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
  }
  return error(fmt::format("{} is not supported; use one of: {}", quote(text), names_in(choices)));
}

template <typename T, typename Parse>
Read stored_in(T& field, Parse parse) {
  return single([&field, parse](const std::string& /*key*/, const std::string& text) {
    return parse(text).map([&field](const T& value) { field = value; });
  });
}

template <typename Parse>
Read appended_to(std::vector<std::string>& list, Parse parse) {
  return list_of([&list, parse](const std::string& /*key*/, const std::string& text) {
    return parse(text).map([&list](const std::string& value) { list.push_back(value); });
  });
}

Result<int> tls_version(const std::string& text) {
  return choose<int>(text, {{"TLS12", TLS1_2_VERSION}, {"TLS13", TLS1_3_VERSION}});
}

// The format's other two choices accept any certificate at all.
Result<ClientCheck> client_check(const std::string& text) {
  if (text.empty()) return ClientCheck::none;
  return choose<ClientCheck>(text, {{"NoClientCert", ClientCheck::none},
                                    {"VerifyClientCertIfGiven", ClientCheck::if_given},
                                    {"RequireAndVerifyClientCert", ClientCheck::required}});
}

Result<std::string> curve(const std::string& text) {
  return choose<std::string>(
      text, {{"X25519", "X25519"}, {"CurveP256", "P-256"}, {"CurveP384", "P-384"}, {"CurveP521", "P-521"}});
}

Result<std::string> cipher(const std::string& text) {
  std::string name = OPENSSL_cipher_name(text.c_str());
  if (name != "(NONE)" && text.find("_NULL_") == std::string::npos &&
      text.find("_anon_") == std::string::npos)
    return name;
  return error(quote(text) + " is not supported; name it like TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256");
}

// For `cert` and `cert_file` alike. A relative path starts at the web configuration's folder.
Read pem_in(Pem& pem, const std::string& folder) {
  return single([&pem, &folder](const std::string& key, const std::string& text) -> Result<void> {
    if (text.empty()) return {};
    if (!pem.origin.empty()) return error(pem.origin + " is given too; keep one");
    if (!key.ends_with("_file")) {
      pem = {key, text};
      return {};
    }
    if (text.find("-----BEGIN") != std::string::npos) return error("it takes a path, not the PEM text");
    auto content = read_user_file(text.starts_with('/') ? text : folder + text, kLargestPem);
    RDMAWATCH_TRY(content);
    pem = {key, std::move(*content)};
    return {};
  });
}

// What no single key can say.
const char* contradiction(const TlsSettings& tls) {
  const bool authorities = !tls.client_authorities.origin.empty();
  if (tls.certificate.origin.empty() || tls.key.origin.empty()) return "it needs cert_file and key_file";
  if (authorities && tls.client_check == ClientCheck::none)
    return "client_ca_file does nothing alone; add `client_auth_type: RequireAndVerifyClientCert`";
  if (!authorities && tls.client_check != ClientCheck::none)
    return "that client_auth_type needs client_ca_file";
  if (!tls.allowed_names.empty() && tls.client_check != ClientCheck::required)
    return "client_allowed_sans needs `client_auth_type: RequireAndVerifyClientCert`";
  if (tls.least_version > tls.most_version) return "min_version is above max_version";
  return nullptr;
}

Result<void> read_tls(const YAML::Node& section, const std::string& folder, WebConfig& config) {
  if (section.IsMap() && section.size() == 0) return {};
  TlsSettings& tls = config.tls.emplace();
  RDMAWATCH_TRY(read_keys(
      section, {{"cert_file", pem_in(tls.certificate, folder)},
                {"key_file", pem_in(tls.key, folder)},
                {"client_ca_file", pem_in(tls.client_authorities, folder)},
                {"cert", pem_in(tls.certificate, folder)},
                {"key", pem_in(tls.key, folder)},
                {"client_ca", pem_in(tls.client_authorities, folder)},
                {"client_auth_type", stored_in(tls.client_check, client_check)},
                {"client_allowed_sans", appended_to(tls.allowed_names, config::any_text)},
                {"min_version", stored_in(tls.least_version, tls_version)},
                {"max_version", stored_in(tls.most_version, tls_version)},
                {"cipher_suites", appended_to(tls.ciphers, cipher)},
                {"curve_preferences", appended_to(tls.curves, curve)},
                {"prefer_server_cipher_suites", stored_in(tls.prefer_own_ciphers, config::boolean)}}));
  // Elsewhere that lets nobody in, and here it would let everybody in.
  if (const YAML::Node names = section["client_allowed_sans"];
      names && names.IsSequence() && names.size() == 0)
    return error(at_line(names, "client_allowed_sans is empty; list a name or remove the key"));
  if (const char* mistake = contradiction(tls))
    return error(at_line(section, fmt::format("tls_server_config: {}", mistake)));
  return {};
}

Result<void> read_headers(const YAML::Node& section, WebConfig& config) {
  const Read header = single([&config](const std::string& name, const std::string& value) -> Result<void> {
    if (printable(value) != value) return error("it must be one line of text");
    if (name != "X-Content-Type-Options") {
      config.headers[lower(name)] = value;
    } else if (value != "nosniff") {  // which is always sent
      return error("it can only be nosniff");
    }
    return {};
  });
  return read_keys(section, {{"Content-Security-Policy", header},
                             {"Strict-Transport-Security", header},
                             {"X-Content-Type-Options", header},
                             {"X-Frame-Options", header},
                             {"X-XSS-Protection", header}});
}

Result<void> read_http(const YAML::Node& section, WebConfig& config) {
  const Read http2 = single([](const std::string& /*key*/, const std::string& text) {
    return config::boolean(text).and_then([](bool wanted) -> Result<void> {
      if (wanted) return error("HTTP/2 is not supported; remove the key or set it to false");
      return {};
    });
  });
  return read_keys(
      section, {{"http2", http2}, {"headers", [&config](const std::string& /*key*/, const YAML::Node& value) {
                                     return read_headers(value, config);
                                   }}});
}

Result<void> read_users(const YAML::Node& section, WebConfig& config) {
  return each_entry(section, [&config](const YAML::Node& name, const YAML::Node& hash) -> Result<void> {
    const std::string& user = name.Scalar();
    const auto valid =
        user.empty() || user.find(':') != std::string::npos
            ? error("a user's name cannot be empty or have a colon; write `name: hash`")
            : check_bcrypt_hash(hash.IsScalar() ? hash.Scalar() : "")
                  .map_error([&user](const std::string& why) { return quote(user) + ": " + why; });
    if (!valid) return error(at_line(name, valid.error()));
    config.users[user] = hash.Scalar();
    return {};
  });
}

}  // namespace

Result<WebConfig> read_web_config(const std::string& path) {
  const auto root = load_yaml(path, kWebLimits);
  RDMAWATCH_TRY(root);
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  WebConfig config;
  using Name = const std::string&;
  const auto read = read_keys(
      *root,
      {{"tls_server_config", [&](Name, const YAML::Node& value) { return read_tls(value, folder, config); }},
       {"http_server_config", [&](Name, const YAML::Node& value) { return read_http(value, config); }},
       {"basic_auth_users", [&](Name, const YAML::Node& value) { return read_users(value, config); }}});
  if (!read) return error(quote(path) + ' ' + read.error());
  return config;
}

}  // namespace rdmawatch::web
