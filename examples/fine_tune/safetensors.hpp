// The safetensors format: the length of a JSON header, the header, and the bytes of the tensors.
// Every failure throws std::runtime_error.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace safetensors {

struct Tensor {
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::string bytes{};  ///< little-endian, with the last index running fastest

  /// From F64, F32, F16, BF16, I64, I32 or U8, in the order of `bytes`.
  [[nodiscard]] Eigen::VectorXf values() const;

  /// Rounds to the dtype.
  void set_values(const Eigen::VectorXf& entries);
};

struct File {
  std::map<std::string, Tensor> tensors{};
  std::map<std::string, std::string> metadata{};
};

File parse(const std::string& bytes);
std::string serialize(const File& file);

File read(const std::filesystem::path& path);

/// Replaces the file only once all of the new one is written.
void write(const std::filesystem::path& path, const File& file);

}  // namespace safetensors
