#pragma once

#include "exporter/explain/explain.h"

namespace CLI {
class App;
}

namespace rdmawatch::cli {

// Parsing the command line fills in `options`.
CLI::App* add_explain_command(CLI::App& app, explain::Options& options);
int explain_command(const explain::Options& options);

}  // namespace rdmawatch::cli
