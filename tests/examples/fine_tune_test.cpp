// pytorch.safetensors was written by examples/fine_tune/against_pytorch.py.

#include <numeric>

#include "fine_tune/classifier.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace fine_tune_test {
namespace {

using Eigen::VectorXf;
using safetensors::File;

const char* const fixture = DESCENT_SOURCE_DIR "/tests/examples/pytorch.safetensors";

File tensors_under(const std::string& prefix) {
  File part;
  for (const auto& [name, tensor] : safetensors::read(fixture).tensors) {
    if (name.starts_with(prefix)) part.tensors[name.substr(prefix.size())] = tensor;
  }
  return part;
}

std::string refusal(const std::string& bytes) {
  return support::error_from<std::runtime_error>([&] { safetensors::parse(bytes); });
}

std::string with_header(const std::string& header, std::size_t data_size) {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header +
         std::string(data_size, '\0');
}

}  // namespace

TEST_CASE("a classifier has PyTorch's logits, loss and gradient") {
  const File all = safetensors::read(fixture);
  const File model = tensors_under("model/");
  const fine_tune::Classifier classifier(model);
  const fine_tune::Samples samples = classifier.samples_in(all);
  const VectorXf x = classifier.weights_in(model);
  const VectorXf logits = classifier.logits(x, samples.inputs).reshaped();
  CHECK(logits.isApprox(all.tensors.at("logits").values()));

  std::vector<Eigen::Index> batch(samples.labels.size());
  std::iota(batch.begin(), batch.end(), 0);
  VectorXf g = x;
  CHECK_THAT(classifier.loss(x, samples, batch, g),
             WithinAbs(all.tensors.at("loss").values()[0], 1e-6));
  CHECK(g.isApprox(classifier.weights_in(tensors_under("gradient/"))));

  File written = tensors_under("gradient/");
  classifier.put_weights(x, written);
  CHECK(safetensors::serialize(written) == safetensors::serialize(model));
}

TEST_CASE("a written file keeps its dtypes and metadata") {
  const support::Scratch folder;
  File file = safetensors::read(fixture);
  file.tensors.at("BF16").set_values(file.tensors.at("BF16").values().array() + 1.001F);
  safetensors::write(folder / "copy", file);
  const File copy = safetensors::read(folder / "copy");
  CHECK(copy.tensors.at("F16").values() == VectorXf{{1.5F, -0.25F}});
  CHECK(copy.tensors.at("BF16").values()[0] == 4);
  CHECK(copy.metadata.at("format") == "pt");
  CHECK_THROWS_WITH(safetensors::write(folder / "none/copy", file), ContainsSubstring("cannot be"));
  CHECK(folder.file_count() == 1);
}

TEST_CASE("a damaged safetensors file is refused with the cause") {
  const std::string whole = support::contents_of(fixture);
  for (std::size_t size = 9; size < whole.size(); size += 97) {
    CHECK_THAT(refusal(whole.substr(0, size)), ContainsSubstring("cut short"));
  }
  CHECK_THAT(refusal(""), ContainsSubstring("no safetensors file"));
  CHECK_THAT(refusal(whole + "x"), ContainsSubstring("belongs to no tensor"));
  CHECK_THAT(refusal(with_header("{\"a\"", 0)), ContainsSubstring("not JSON"));
  const auto tensor = [](const std::string& shape, const std::string& dtype = "F32") {
    return R"({"dtype":")" + dtype + R"(","data_offsets":[0,8],"shape":)" + shape + "}";
  };
  const auto refusal_of = [](const std::string& a) {
    return refusal(with_header("{\"a\":" + a + "}", 8));
  };
  CHECK_THAT(refusal_of(tensor("[3]")), ContainsSubstring("\"a\": its shape takes 12"));
  CHECK_THAT(refusal_of(tensor("[2,4611686018427387905]")), ContainsSubstring("its shape takes"));
  CHECK_THAT(refusal_of(tensor("[-1,-2]")), ContainsSubstring("whole numbers"));
  CHECK_THAT(refusal_of(tensor("[1]", "C64")), ContainsSubstring("dtype is C64"));
  CHECK_THAT(refusal_of(tensor("[2]") + ",\"b\":" + tensor("[2]")), ContainsSubstring("two"));
  CHECK_THAT(refusal_of("{}"), ContainsSubstring("'dtype' not found"));
}

TEST_CASE("layers go by their numbers, and a model of another kind is refused") {
  const File model = tensors_under("model/");
  const auto renamed = [&](const std::string& last) {
    File file = model;
    for (const std::string kind : {".weight", ".bias"}) {
      file.tensors[last + kind] = model.tensors.at("4" + kind);
      file.tensors.erase("4" + kind);
    }
    return file;
  };
  using fine_tune::Classifier;
  CHECK(Classifier(renamed("10")).layout().blocks().back().name == "10.bias");
  CHECK_THROWS_WITH(Classifier(renamed("head")), ContainsSubstring("--layers"));
  CHECK(Classifier(renamed("head"), {"0", "2", "head"}).layout().size() == 36 + 36 + 21);
  CHECK_THROWS_WITH(Classifier(model, {"0", "4", "2"}), ContainsSubstring("one before gives 3"));
  CHECK(Classifier(renamed("3")).layout().size() == 36 + 36 + 21);
  CHECK_THROWS_WITH(Classifier(model, {"0", "4"}), ContainsSubstring("\"2.weight\" is no"));

  File data = safetensors::read(fixture);
  data.tensors.at("labels").set_values(VectorXf::Constant(40, 3));
  CHECK_THROWS_WITH(Classifier(model).samples_in(data), ContainsSubstring("classes are 0 to 2"));
}

TEST_CASE("a model is refused unless a ReLU gives the logits that came with the data") {
  const File model = tensors_under("model/");
  const fine_tune::Classifier classifier(model);
  const VectorXf x = classifier.weights_in(model);
  File data = safetensors::read(fixture);
  classifier.require_same_logits(x, data);

  const float leak = GENERATE(1.0F, 0.01F);  // no activation, and PyTorch's LeakyReLU
  const descent::Layout& layout = classifier.layout();
  Eigen::MatrixXf values = classifier.samples_in(data).inputs;
  values = (layout["0.weight"](x) * values).colwise() + layout["0.bias"].vector(x);
  values = layout["2.weight"](x) * values.cwiseMax(leak * values);
  values = layout["4.weight"](x) * values.cwiseMax(leak * values);
  values.colwise() += layout["4.bias"].vector(x);
  data.tensors.at("logits").set_values(values.reshaped());
  CHECK_THROWS_WITH(classifier.require_same_logits(x, data), ContainsSubstring("activation"));
  data.tensors.at("logits").shape = {3, 40};
  CHECK_THROWS_WITH(classifier.require_same_logits(x, data), ContainsSubstring("be 40 x 3"));
  data.tensors.erase("logits");
  CHECK_THROWS_WITH(classifier.require_same_logits(x, data), ContainsSubstring("needs \"logits"));
}

TEST_CASE("a model may be one Linear layer") {
  File model{{{"weight", {"F32", {2, 2}}}, {"bias", {"F32", {2}}}}};
  model.tensors.at("weight").set_values(VectorXf{{1, 2, 3, 4}});
  model.tensors.at("bias").set_values(VectorXf{{-30, 5}});
  const fine_tune::Classifier classifier(model);
  CHECK(classifier.logits(classifier.weights_in(model), VectorXf{{1, 10}}) == VectorXf{{-9, 48}});
}

}  // namespace fine_tune_test
