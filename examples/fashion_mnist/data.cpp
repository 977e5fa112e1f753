#include "fashion_mnist/data.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>

namespace fashion_mnist {
namespace {

using Bytes = std::vector<std::uint8_t>;

Bytes unzip(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    throw std::runtime_error("cannot open " + path +
                             ": install Debian's dataset-fashion-mnist, or name the data's folder");
  }
  Bytes bytes;
  std::array<std::uint8_t, 65536> chunk{};
  int count = 0;
  while ((count = gzread(file.get(), chunk.data(), chunk.size())) > 0) {
    bytes.insert(bytes.end(), chunk.begin(), chunk.begin() + count);
  }
  int status = Z_OK;
  const char* message = gzerror(file.get(), &status);
  if (status != Z_OK) throw std::runtime_error(message);
  return bytes;
}

// An IDX file of bytes is 0, 0, 8, its rank, a big-endian 32-bit size for each axis, then the data.
Bytes read_idx(const std::string& path, std::size_t rank, std::size_t item_size) {
  Bytes bytes = unzip(path);
  const std::size_t header_size = 4 + (4 * rank);
  if (bytes.size() <= header_size || bytes[2] != 8 || bytes[3] != rank) {
    throw std::runtime_error(path + " is not an IDX file of the expected kind");
  }
  std::size_t items = 0;
  for (std::size_t i = 4; i < 8; ++i) items = (items * 256) + bytes[i];
  if (bytes.size() != header_size + (items * item_size)) {
    throw std::runtime_error(path + " does not hold the items that its header counts");
  }
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(header_size));
  return bytes;
}

}  // namespace

Images load(const std::string& folder, const std::string& part) {
  const std::string stem = folder + '/' + part;
  const Bytes pixels = read_idx(stem + "-images-idx3-ubyte.gz", 3, pixel_count);
  Images images{.pixels = {}, .labels = read_idx(stem + "-labels-idx1-ubyte.gz", 1, 1)};
  if (pixels.size() != images.labels.size() * pixel_count ||
      *std::max_element(images.labels.begin(), images.labels.end()) >= class_count) {
    throw std::runtime_error(stem + ": the labels do not belong to the images");
  }
  images.pixels = Pixels::Map(pixels.data(), pixel_count, std::ssize(images.labels));
  return images;
}

}  // namespace fashion_mnist
