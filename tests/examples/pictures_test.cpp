#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "support/catch.hpp"
#include "support/colours.hpp"
#include "support/frame.hpp"
#include "support/quoting.hpp"
#include "support/scratch.hpp"

TEST_CASE("each path has its own colour") {
  const std::vector<support::Series> series(40, {.label = "GradientDescent, rate 1"});
  const auto colours = support::colours_of(series);
  CHECK(std::set(colours.begin(), colours.end()).size() == series.size());
}

TEST_CASE("a path that ends outside the frame is drawn up to where it last leaves") {
  support::Panel panel{.x = {.range = {{-1, 1}}}, .y = {.range = {{-1, 1}}}};
  panel.add("returns", {{0, 0}, {5, 0}, {0, 0}});
  panel.add("leaves", {{0, 0}, {5, 0}, {0, 0}, {2, 1}, {-1e308, 0}});
  const auto series = support::cut_at_frame(panel).series;
  CHECK(series[0].points.size() == 3);
  CHECK_FALSE(series[0].ends_in_arrow);
  REQUIRE(series[1].points.size() == 4);
  CHECK(series[1].ends_in_arrow);
  CHECK_THAT(series[1].points[3].x, WithinAbs(1, 0.01));
  CHECK_THAT(series[1].points[3].y, WithinAbs(0.5, 0.01));
}

TEST_CASE("text stays text in CSV, HTML and a shell") {
  CHECK(support::csv_field("a,\"b\"") == "\"a,\"\"b\"\"\"");
  CHECK(support::csv_field("=1+x") == "\"'=1+x\"");
  CHECK(support::html_text("<b>x<1 && \"y\"") == "&#60;b&#62;x&#60;1 &#38;&#38; &#34;y&#34;");
  CHECK(support::shell_word("--rates=0.1,0.2") == "--rates=0.1,0.2");
  CHECK(support::shell_word("x*y $z 'a'") == "'x*y $z '\\''a'\\'''");
}

// NOLINTBEGIN(bugprone-command-processor): gnuplot itself is the judge, on a script made here.
TEST_CASE("gnuplot reads quoted text back unchanged") {
  const std::string text = "a\"; print 'b' `echo c` @d \\n # e\nprint 1 \\";
  const support::Scratch folder;
  std::ofstream(folder / "script")
      << "set print '-'\nprint " << support::gnuplot_string(text) << '\n';
  const std::string command = "gnuplot " + support::shell_word((folder / "script").string()) +
                              " > " + support::shell_word((folder / "output").string());
  REQUIRE(std::system(command.c_str()) == 0);
  CHECK(support::contents_of(folder / "output") == text + '\n');
}
// NOLINTEND(bugprone-command-processor)
