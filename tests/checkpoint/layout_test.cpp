// Checkpoints that name the blocks of x.

#include <sstream>

#include "forge.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"
#include "training/fit.hpp"

namespace layout_test {
namespace {

using Eigen::VectorXd;
using Eigen::VectorXf;
using Descent = descent::GradientDescent<VectorXd>;

descent::Layout layout_of(const std::vector<descent::Block>& blocks) {
  descent::Layout layout;
  for (const descent::Block& block : blocks) layout.add(block.name, block.rows, block.cols);
  return layout;
}

const descent::Block weight{"weight", 0, 2, 3};
const descent::Block bias{"bias\n= é", 0, 2};

std::string saved(const VectorXd& x = VectorXd::LinSpaced(8, 1, 8)) {
  std::ostringstream out;
  descent::save(out, Descent(), x, layout_of({weight, bias}));
  return out.str();
}

std::string refusal(const std::string& bytes, const descent::Layout& layout) {
  std::istringstream in(bytes);
  VectorXf x = VectorXf::Ones(layout.size());
  const std::string message =
      support::error_from<descent::CheckpointError>([&] { descent::load(in, x, layout); });
  CHECK(x.isOnes());
  return message;
}

}  // namespace

TEST_CASE("blocks load by name, in any order and scalar type") {
  std::istringstream in(saved() + saved() + saved());
  VectorXf floats;
  descent::load(in, floats, layout_of({bias, weight}));
  CHECK(floats == VectorXf{{7, 8, 1, 2, 3, 4, 5, 6}});
  VectorXd x = VectorXd::Zero(3);
  descent::load(in, x.tail(2), layout_of({bias}));
  CHECK(x == VectorXd{{0, 7, 8}});
  VectorXd all;
  descent::load(in, all, layout_of({weight, bias}));
  CHECK(all == VectorXd::LinSpaced(8, 1, 8));

  std::stringstream file;
  descent::save(file, descent::GradientDescent<VectorXf>(), floats, layout_of({bias, weight}));
  all.setZero();
  descent::load(file, all, layout_of({weight, bias}));
  CHECK(all == VectorXd::LinSpaced(8, 1, 8));
}

TEST_CASE("a file that names its blocks is not loaded by position") {
  std::istringstream in(saved());
  Descent optimizer;
  VectorXd x = VectorXd::Ones(8);
  const auto wants_layout = ContainsSubstring("give their Layout");
  SECTION("the weights") { CHECK_THROWS_WITH(descent::load(in, x), wants_layout); }
  SECTION("with the state") { CHECK_THROWS_WITH(descent::load(in, optimizer, x), wants_layout); }
  CHECK(x.isOnes());
}

TEST_CASE("a block that is missing or of another shape is refused, with nothing changed") {
  CHECK_THAT(refusal(saved(), layout_of({bias, {"weight", 0, 3, 2}})),
             ContainsSubstring(R"("weight: 2 x 3" there, but "weight: 3 x 2" here)"));
  CHECK_THAT(refusal(saved(), layout_of({{"gain", 0, 2}})),
             ContainsSubstring("no block named \"gain\"; its blocks are: weight, bias"));
  CHECK_THAT(refusal(saved(VectorXd::Constant(8, 1e300)), layout_of({weight})),
             ContainsSubstring("row 0, column 0 of block \"weight\", which is too large"));
  for (const char* old : {"version1_save.ckpt", "version2_save.ckpt"}) {
    const std::filesystem::path folder = DESCENT_SOURCE_DIR "/tests/checkpoint";
    CHECK_THAT(refusal(support::contents_of(folder / old), layout_of({weight})),
               ContainsSubstring("does not name its blocks"));
  }
  std::istringstream in(saved());
  VectorXd x = VectorXd::Zero(7);
  CHECK_REJECTED("has 6 entries, but x has 7", descent::load(in, x, layout_of({weight})));
  CHECK_REJECTED("has 8 entries, but x has 7", saved(x));
}

TEST_CASE("a layout that is cut short or does not make up x is refused") {
  const std::string whole = saved();
  for (std::size_t size = whole.find("part = layout"); size < whole.size(); size += 5) {
    CHECK_THAT(refusal(whole.substr(0, size), layout_of({weight})), ContainsSubstring("truncated"));
  }
  std::string forged = whole;
  forged[whole.rfind(std::string("\2\0\0\0\0\0\0\0\3", 9))] = 9;
  CHECK_THAT(refusal(forge::with_checksums(forged), layout_of({weight})),
             ContainsSubstring("do not make up x"));
}

TEST_CASE("train names its blocks, and resumes under the same layout only") {
  const descent::Block slopes{"slopes", 0, 2};
  const descent::Block level{"level", 0, 1};
  const support::Scratch folder;
  const auto train = [&](std::int64_t epochs, const descent::Layout& layout) {
    return descent::train(
               Descent(), fit::loss, fit::start(), fit::sample_count,
               {.epochs = epochs, .checkpoint = folder / "run", .average = 0.9, .layout = layout})
        .x;
  };
  CHECK_REJECTED("has 2 entries, but x has 3", train(1, layout_of({slopes})));
  train(1, {});
  train(2, layout_of({level, slopes}));
  CHECK_THROWS_WITH(train(3, layout_of({slopes, level})),
                    ContainsSubstring(R"(block 1 is "level: 1 x 1" there, but "slopes: 2 x 1")"));
  CHECK_THROWS_WITH(train(3, {}), ContainsSubstring("give their Layout"));
  const VectorXd result = train(3, layout_of({level, slopes}));

  VectorXd x;
  descent::load(folder / "run", x, layout_of({slopes, level}));
  CHECK(x == VectorXd{{result[1], result[2], result[0]}});
  Descent optimizer;
  CHECK_THROWS_WITH(descent::load(folder / "run", optimizer, x, layout_of({slopes, level})),
                    ContainsSubstring("another layout"));
  descent::load(folder / "run", optimizer, x, layout_of({level, slopes}));
  CHECK(optimizer.steps() == 12);
}

}  // namespace layout_test
