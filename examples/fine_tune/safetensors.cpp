#include "fine_tune/safetensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace safetensors {
namespace {

using nlohmann::json;
static_assert(std::endian::native == std::endian::little);

constexpr std::size_t length_size = sizeof(std::uint64_t);
constexpr const char* metadata_key = "__metadata__";

/// Calls `use` with a number of the dtype.
void with_type(const std::string& dtype, const auto& use) {
  if (dtype == "F64") return use(double{});
  if (dtype == "F32") return use(float{});
  if (dtype == "F16") return use(Eigen::half{});
  if (dtype == "BF16") return use(Eigen::bfloat16{});
  if (dtype == "I64") return use(std::int64_t{});
  if (dtype == "I32") return use(std::int32_t{});
  if (dtype == "U8") return use(std::uint8_t{});
  throw std::runtime_error(
      fmt::format("its dtype is {}, but must be F64, F32, F16, BF16, I64, I32 or U8", dtype));
}

std::size_t element_size(const std::string& dtype) {
  std::size_t size = 0;
  with_type(dtype, [&](auto number) { size = sizeof number; });
  return size;
}

std::vector<std::int64_t> whole_numbers(const json& entry, const char* key) {
  const json& list = entry.at(key);
  const auto is_whole = [](const json& number) {
    return number.is_number_unsigned() && number.get<std::int64_t>() >= 0;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_whole)) {
    throw std::runtime_error(fmt::format("its {} must be a list of whole numbers", key));
  }
  return list.get<std::vector<std::int64_t>>();
}

using Range = std::pair<std::int64_t, std::int64_t>;

Tensor parse_tensor(const json& entry, std::string_view data, std::vector<Range>& ranges) {
  Tensor tensor{entry.at("dtype").get<std::string>(), whole_numbers(entry, "shape")};
  const std::vector<std::int64_t> offsets = whole_numbers(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    throw std::runtime_error("its data_offsets must be a start and an end");
  }
  if (offsets[1] > std::ssize(data)) {
    throw std::runtime_error(
        fmt::format("it ends at byte {} of {}, so the file is cut short", offsets[1], data.size()));
  }
  auto size = static_cast<double>(element_size(tensor.dtype));  // which cannot wrap around
  for (const std::int64_t extent : tensor.shape) size *= static_cast<double>(extent);
  if (size != static_cast<double>(offsets[1] - offsets[0])) {
    throw std::runtime_error(fmt::format("its shape takes {} bytes, but its data_offsets give {}",
                                         size, offsets[1] - offsets[0]));
  }
  tensor.bytes.assign(data.data() + offsets[0], data.data() + offsets[1]);
  ranges.emplace_back(offsets[0], offsets[1]);
  return tensor;
}

void require_end_to_end(std::vector<Range> ranges, std::int64_t size) {
  std::sort(ranges.begin(), ranges.end());
  ranges.emplace_back(size, size);
  std::int64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != covered) {
      throw std::runtime_error(fmt::format("byte {} of its data belongs to {}",
                                           std::min(begin, covered),
                                           begin < covered ? "two tensors" : "no tensor"));
    }
    covered = end;
  }
}

}  // namespace

Eigen::VectorXf Tensor::values() const {
  Eigen::VectorXf entries;
  with_type(dtype, [&]<class N>(N number) {
    entries.resize(static_cast<Eigen::Index>(bytes.size() / sizeof number));
    const char* from = bytes.data();
    for (float& entry : entries) {
      std::memcpy(static_cast<void*>(&number), from, sizeof number);
      entry = static_cast<float>(number);
      from += sizeof number;
    }
  });
  return entries;
}

void Tensor::set_values(const Eigen::VectorXf& entries) {
  with_type(dtype, [&]<class N>(N number) {
    bytes.clear();
    for (const float entry : entries) {
      number = static_cast<N>(entry);
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
  });
}

File parse(const std::string& bytes) {
  if (bytes.size() <= length_size || bytes[length_size] != '{') {
    throw std::runtime_error(
        "it is no safetensors file; write one with safetensors.torch.save_file, not torch.save");
  }
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), length_size);
  const std::string_view rest = std::string_view(bytes).substr(length_size);
  if (length > rest.size()) {
    throw std::runtime_error(fmt::format("it is cut short: its header has {} bytes, but {} follow",
                                         length, rest.size()));
  }
  const std::string_view data = rest.substr(static_cast<std::size_t>(length));
  const json header = json::parse(rest.substr(0, rest.size() - data.size()), nullptr, false);
  if (!header.is_object()) throw std::runtime_error("it is damaged: its header is not JSON");

  File file;
  std::vector<Range> ranges;
  for (auto entry = header.begin(); entry != header.end(); ++entry) {
    try {
      if (entry.key() != metadata_key) {
        file.tensors[entry.key()] = parse_tensor(*entry, data, ranges);
      } else if (!entry->is_null()) {
        entry->get_to(file.metadata);
      }
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("\"{}\": {}", entry.key(), error.what()));
    }
  }
  require_end_to_end(ranges, std::ssize(data));
  return file;
}

std::string serialize(const File& file) {
  json header = json::object();
  if (!file.metadata.empty()) header[metadata_key] = file.metadata;
  std::string data;
  for (const std::size_t size : {8U, 4U, 2U, 1U}) {  // in this order, every tensor is aligned
    for (const auto& [name, tensor] : file.tensors) {
      if (element_size(tensor.dtype) != size) continue;
      header[name] = {{"dtype", tensor.dtype},
                      {"shape", tensor.shape},
                      {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
      data += tensor.bytes;
    }
  }
  std::string text = header.dump();
  while (text.size() % length_size != 0) text += ' ';
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), length_size) + text + data;
}

File read(const std::filesystem::path& path) {
  try {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error) throw std::runtime_error(error.message());
    std::string bytes(static_cast<std::size_t>(size), '\0');
    if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
      throw std::runtime_error("it cannot be read");
    }
    return parse(bytes);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

void write(const std::filesystem::path& path, const File& file) {
  const std::string bytes = serialize(file);
  std::filesystem::path partial = path;
  partial += fmt::format(".{:08x}.partial", std::random_device()());
  std::ofstream out(partial, std::ios::binary);
  out.write(bytes.data(), std::ssize(bytes));
  out.close();
  std::error_code error;
  if (out) std::filesystem::rename(partial, path, error);
  if (out && !error) return;
  std::filesystem::remove(partial, error);
  throw std::runtime_error(fmt::format("{} cannot be written", path.string()));
}

}  // namespace safetensors
