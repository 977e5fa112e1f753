#include "support/command_line.hpp"

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <optional>

#include "support/index.hpp"
#include "support/number_text.hpp"

namespace support {
namespace {

// CLI11 reads an integer as C does: 010 is 8, 1e3 is an error, and an unsigned -1 wraps around.
void read_integers_as_decimals(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    const std::string type = option->get_type_name();
    const bool is_unsigned = type.starts_with("UINT");
    if (!is_unsigned && !type.starts_with("INT")) continue;
    option->transform([is_unsigned](const std::string& text) {
      const std::optional<std::string> digits = whole_number_in(text);
      if (!digits)
        throw CLI::ValidationError('"' + text + "\" is not a whole number, or too large");
      if (is_unsigned && digits->starts_with('-'))
        throw CLI::ValidationError(text + " is negative");
      return *digits;
    });
  }
}

}  // namespace

void describe(int argc, char** argv, const std::string& description) {
  CLI::App app(description);
  parse(argc, argv, app);
}

void parse(int argc, char** argv, CLI::App& app) {
  read_integers_as_decimals(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  set_index_entry(app.get_description(), {argv, argv + argc});
}

}  // namespace support
