#pragma once

#include <string>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's namespace
class App;
}

namespace support {

// The first line of an example's main(). Answers --help with the description, refuses any other
// argument, and makes the description the caption of the example's pictures in index.html.
void describe(int argc, char** argv, const std::string& description);

// The same for an example that has options. Exits after --help or a wrong option. An integer
// option reads 010 as 10, and 1e3 as 1000.
void parse(int argc, char** argv, CLI::App& app);

}  // namespace support
