#include "support/command_line.hpp"

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "support/index.hpp"

namespace support {

void describe(int argc, char** argv, const std::string& description) {
  CLI::App app(description);
  parse(argc, argv, app);
}

void parse(int argc, char** argv, CLI::App& app) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  set_index_entry(app.get_description(), {argv, argv + argc});
}

}  // namespace support
