#include "support/index.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "support/quoting.hpp"

namespace support {
namespace {

std::string entry_description;
std::string entry_command;

}  // namespace

void set_index_entry(const std::string& description, const std::vector<std::string>& command) {
  entry_description = description;
  entry_command.clear();
  for (const std::string& word : command) {
    entry_command += (entry_command.empty() ? "" : " ") + shell_word(word);
  }
}

void add_to_index(const std::string& picture, const std::string& title) {
  const char* index = std::getenv("DESCENT_DEMO_INDEX");
  if (index == nullptr) return;
  const std::string entry = fmt::format(
      "<figure>\n<h3>{1}</h3>\n<a href=\"{0}\"><img src=\"{0}\" alt=\"{1}\"></a>\n"
      "<figcaption>{2}<pre>{3}</pre></figcaption>\n</figure>\n",
      html_text(picture), html_text(title), html_text(entry_description), html_text(entry_command));
  if (!(std::ofstream(index, std::ios::app) << entry << std::flush)) {
    throw std::runtime_error(fmt::format("cannot write {}", index));
  }
}

}  // namespace support
