// Reads a PyTorch model from a safetensors file, fine-tunes it, and writes it for PyTorch to load.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <descent/descent.hpp>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "fine_tune/classifier.hpp"
#include "support/command_line.hpp"

namespace {

namespace fs = std::filesystem;
using Eigen::VectorXf;

struct Options {
  fs::path model;
  fs::path data;
  fs::path output;
  fs::path logits;
  std::vector<std::string> layers;
  std::vector<std::string> frozen;
  std::int64_t epochs = 10;
  Eigen::Index batch_size = 32;
  double rate = 1e-3;
};

Options parse_options(int argc, char** argv) {
  Options options;
  CLI::App app(
      "Fine-tunes a PyTorch classifier by AdamW. The model must be Linear layers with a ReLU "
      "between them. All files are safetensors.");
  app.option_defaults()->always_capture_default();
  app.add_option("model", options.model, "The model's state_dict")->required();
  app.add_option("data", options.data,
                 R"("inputs", "labels" and PyTorch's "logits", a row for each sample)")
      ->required();
  app.add_option("output", options.output, "For the new state_dict")->required();
  app.add_option("--logits", options.logits, "A file for the new model's logits on the data");
  app.add_option("--layers", options.layers, "The layers in order, unless they are numbered")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--freeze", options.frozen, "Tensors to leave as they are, such as 0.weight")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--epochs", options.epochs, "Passes over the data");
  app.add_option("--batch-size", options.batch_size, "Samples in each update");
  app.add_option("--rate", options.rate, "The learning rate");
  support::parse(argc, argv, app);
  return options;
}

/// Before the training, so that a wrong path costs neither a file nor the time.
void check_output(const fs::path& output, const std::vector<fs::path>& others) {
  for (const fs::path& other : others) {
    std::error_code missing;
    if (fs::equivalent(output, other, missing) ||
        fs::weakly_canonical(fs::absolute(output)) == fs::weakly_canonical(fs::absolute(other))) {
      throw std::runtime_error(fmt::format("writing {} would replace {}; choose another name",
                                           output.string(), other.string()));
    }
  }
  if (!fs::is_directory(fs::absolute(output).parent_path()) ||
      (fs::exists(output) && !fs::is_regular_file(output))) {
    throw std::runtime_error(
        fmt::format("{} must name a file in a folder that exists", output.string()));
  }
}

void print_accuracy(const char* when, const Eigen::MatrixXf& logits,
                    const std::vector<Eigen::Index>& labels) {
  int right = 0;
  for (Eigen::Index k = 0; const Eigen::Index label : labels) {
    Eigen::Index predicted = 0;
    logits.col(k++).maxCoeff(&predicted);
    right += predicted == label ? 1 : 0;
  }
  std::cout << fmt::format("{}: {} of {} samples right\n", when, right, labels.size());
}

void run(const Options& options) {
  check_output(options.output, {options.model, options.data});
  if (!options.logits.empty()) {
    check_output(options.logits, {options.model, options.data, options.output});
  }
  safetensors::File model = safetensors::read(options.model);
  const fine_tune::Classifier classifier(model, options.layers);
  const safetensors::File data = safetensors::read(options.data);
  const fine_tune::Samples samples = classifier.samples_in(data);
  const VectorXf start = classifier.weights_in(model);
  classifier.require_same_logits(start, data);
  print_accuracy("Before", classifier.logits(start, samples.inputs), samples.labels);

  descent::StepOptions step_options;
  for (const std::string& name : options.frozen) {
    step_options.groups.push_back({.block = classifier.layout()[name], .frozen = true});
  }
  if (step_options.groups.size() >= classifier.layout().blocks().size()) {
    throw std::runtime_error("--freeze leaves no tensor to train");
  }
  const auto loss = [&](const VectorXf& x, const descent::Batch& batch, VectorXf& g) {
    return classifier.loss(x, samples, batch, g);
  };
  const auto result = descent::train(
      descent::AdamW<VectorXf>({.learning_rate = options.rate}, step_options), loss, start,
      std::ssize(samples.labels), {.epochs = options.epochs, .batch_size = options.batch_size});
  std::cout << result << '\n';
  if (result.stop != descent::Stop::completed) throw std::runtime_error("nothing was written");

  classifier.put_weights(result.x, model);
  // From the weights as they are stored, which may be in half precision.
  const Eigen::MatrixXf logits = classifier.logits(classifier.weights_in(model), samples.inputs);
  if (!logits.allFinite()) throw std::runtime_error("the new logits overflow; lower the rate");
  print_accuracy("After", logits, samples.labels);
  safetensors::write(options.output, model);
  if (options.logits.empty()) return;
  safetensors::Tensor tensor{"F32", {logits.cols(), logits.rows()}};
  tensor.set_values(logits.reshaped());
  safetensors::write(options.logits, {{{"logits", tensor}}});
}

}  // namespace

int main(int argc, char** argv) try {
  run(parse_options(argc, argv));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fine_tune: " << error.what() << '\n';
  return 1;
}
