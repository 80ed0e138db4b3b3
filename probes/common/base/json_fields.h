#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "probes/common/base/clock.h"
#include "probes/common/base/json_limits.h"
#include "probes/common/base/port_id.h"
#include "probes/common/base/text.h"
#include "probes/common/base/units.h"

// Structs to and from JSON. Each struct lists its fields once, in a fields() overload of this namespace,
// which is called with a Writer or a Reader:
//
//   io("name", value)           always written, unless it is an absent optional
//   io.required("name", value)  the same, and no reader accepts an object without it
//   io.if_set("name", value)    left out while it is empty, false or zero
//   io.or_null("name", value)   an optional that is written as null while it is absent
//
// Times are seconds, and rates are bytes per second.
namespace rdmawatch::codec {

using Json = nlohmann::ordered_json;

template <typename Enum>
using Names = std::initializer_list<std::pair<Enum, std::string_view>>;
using TextMap = std::map<std::string, std::string>;

template <typename T>
concept Optional = requires(T value) { value.has_value(); };
template <typename T>
concept List = requires(T value) { value.emplace_back(); };

void fields(auto& io, PortId& id) {
  io("device", id.device);
  io("port", id.port);
}

struct Writer {
  Json object = Json::object();

  template <typename T>
  static Json write(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, TextMap>) {
      return value;
    } else if constexpr (std::is_same_v<T, Duration>) {
      return to_seconds(value);
    } else if constexpr (std::is_same_v<T, WallTime>) {
      return std::chrono::floor<std::chrono::seconds>(value.time_since_epoch()).count();
    } else if constexpr (std::is_same_v<T, Bandwidth>) {
      return std::round(value.bytes_per_second());
    } else if constexpr (List<T>) {
      Json list = Json::array();
      for (auto& item : value) list.push_back(write(item));
      return list;
    } else {
      Writer writer;
      fields(writer, value);
      return std::move(writer.object);
    }
  }

  template <typename T>
  void operator()(const char* name, T& value) {
    if constexpr (!Optional<T>) {
      object[name] = write(value);
    } else if (value) {
      object[name] = write(*value);
    }
  }
  void required(const char* name, auto& value) { (*this)(name, value); }
  template <typename T>
  void if_set(const char* name, T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (value != T()) (*this)(name, value);
    } else if (!value.empty()) {
      (*this)(name, value);
    }
  }
  void or_null(const char* name, auto& value) { object[name] = value ? write(*value) : Json(); }

  template <typename Enum>
  void named(const char* name, Enum value, Names<Enum> names) {
    object[name] = std::ranges::find(names, value, &std::pair<Enum, std::string_view>::first)->second;
  }
};

// An enum's name that a later version has added. The JSON is well formed all the same.
struct UnknownName : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

// True for a type whose lists are still of use without the items that have an UnknownName.
template <typename T>
inline constexpr bool kSkipUnknown = false;

// Text comes out printable and bounded. Throws UnknownName, or std::invalid_argument for a value of the wrong
// type or range.
struct Reader {
  static constexpr std::size_t kLongestText = 1024;
  const nlohmann::json& object;
  bool strict;  // every field of io() is required, and no number is negative

  static void expect(bool holds, const char* name, std::string_view what) {
    if (!holds) throw std::invalid_argument(fmt::format("{} is not {}", name, what));
  }

  static double number(const nlohmann::json& source, const char* name, double least, double most) {
    if (!source.is_number() || source.get<double>() < least || source.get<double>() > most)
      throw std::invalid_argument(fmt::format("{} is not a number from {} to {}", name, least, most));
    return source.get<double>();
  }

  template <typename T>
  void read(const nlohmann::json& source, const char* name, T& value) const {
    if constexpr (std::is_same_v<T, bool>) {
      expect(source.is_boolean(), name, "true or false");
      value = source.get<bool>();
    } else if constexpr (std::is_integral_v<T>) {
      if (!source.is_number_unsigned() || !std::in_range<T>(source.get<std::uint64_t>()))
        expect(false, name, fmt::format("a whole number from 0 to {}", std::numeric_limits<T>::max()));
      value = source.get<T>();
    } else if constexpr (std::is_same_v<T, double>) {
      value = number(source, name, strict ? 0 : -1e20, 1e20);
    } else if constexpr (std::is_same_v<T, std::string>) {
      expect(source.is_string(), name, "text");
      value = printable(std::string_view(source.get_ref<const std::string&>()).substr(0, kLongestText));
    } else if constexpr (std::is_same_v<T, Duration>) {
      value = from_seconds(strict ? number(source, name, 0, 1e8)
                                  : std::clamp(number(source, name, -1e20, 1e20), 0.0, 1e9));
    } else if constexpr (std::is_same_v<T, WallTime>) {
      constexpr double kFarFuture = 9e9;  // within what a WallTime holds
      value = WallTime(from_seconds(std::min(number(source, name, 0, 1e20), kFarFuture)));
    } else if constexpr (std::is_same_v<T, Bandwidth>) {
      value = Bandwidth::from_bytes_per_second(number(source, name, 0, 1e15));
    } else if constexpr (List<T>) {
      expect(source.is_array(), name, "a list");
      for (const nlohmann::json& item : source) {
        try {
          read(item, name, value.emplace_back());
        } catch (const UnknownName&) {
          if (!kSkipUnknown<typename T::value_type>) throw;
          value.pop_back();
        }
      }
    } else if constexpr (std::is_same_v<T, TextMap>) {
      expect(source.is_object(), name, "an object");
      for (const auto& [key, text] : source.items()) read(text, name, value[printable(key)]);
    } else {
      expect(source.is_object(), name, "an object");
      const Reader reader{source, strict};
      fields(reader, value);
    }
  }

  template <typename T>
  void operator()(const char* name, T& value) const {
    if constexpr (Optional<T>) {
      or_null(name, value);
    } else if (strict) {
      required(name, value);
    } else {
      if_set(name, value);
    }
  }
  void required(const char* name, auto& value) const {
    expect(find(name) != nullptr, name, "there");
    if_set(name, value);
  }
  void if_set(const char* name, auto& value) const {
    if (const nlohmann::json* source = find(name)) read(*source, name, value);
  }
  void or_null(const char* name, auto& value) const {
    value.reset();
    if (const nlohmann::json* source = find(name)) read(*source, name, value.emplace());
  }

  template <typename Enum>
  void named(const char* name, Enum& value, Names<Enum> names) const {
    std::string text;
    required(name, text);
    const auto* found = std::ranges::find(names, text, &std::pair<Enum, std::string_view>::second);
    if (found == names.end()) throw UnknownName(fmt::format("{} {} is unknown", name, quote(text)));
    value = found->first;
  }

  const nlohmann::json* find(const char* name) const {
    const auto found = object.find(name);
    return found == object.end() || found->is_null() ? nullptr : &*found;
  }
};

template <typename T>
Json to_json(T value) {
  return Writer::write(value);
}

// Pure ASCII, which is safe on a terminal, and with a final line break. An indent of -1 gives one line.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

// For a document of another process, which may be of another version. A missing field keeps its default.
template <typename T>
Result<T> read_document(std::string_view text, std::size_t most_values) {
  RDMAWATCH_TRY(check_json_limits(text, most_values));
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (json.is_discarded()) return error("it is not JSON, and starts with " + quote(text.substr(0, 100)));
  try {
    T document;
    Reader{json, false}.read(json, "it", document);
    return document;
  } catch (const std::invalid_argument& failure) {
    return error(failure.what());
  }
}

}  // namespace rdmawatch::codec
