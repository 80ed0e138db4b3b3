#pragma once

#include <string>
#include <string_view>

#include "exporter/diagnosis/diagnosis.h"
#include "exporter/snapshot/snapshot.h"
#include "probes/base/result.h"

// The page and the `check` report are both drawn from the JSON, so the three cannot disagree.
namespace rdmawatch::report {

std::string status_json(const Snapshot& snapshot, const diagnosis::Diagnosis& diagnosis);

// Has no script and no outside assets. Its styles are inline: `style-src 'unsafe-inline'` is all it needs.
std::string status_page(const Snapshot& snapshot, const diagnosis::Diagnosis& diagnosis);

struct CheckReport {
  std::string text;
  diagnosis::Status status = diagnosis::Status::unknown;
};

// The JSON may be hostile, or from a later version.
Result<CheckReport> check_report(std::string_view status_json, bool colour);

}  // namespace rdmawatch::report
