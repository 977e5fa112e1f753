// Streams and checksums for testing the checkpoint reader on bytes that no writer would produce.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <streambuf>
#include <string>
#include <utility>
#include <vector>

namespace forge {

using Range = std::pair<std::size_t, std::size_t>;

template <class N>
N number_at(const std::string& bytes, std::size_t at) {
  N number{};
  if (at <= bytes.size() && sizeof number <= bytes.size() - at)
    std::memcpy(&number, bytes.data() + at, sizeof number);
  return number;
}

/// The ranges that a checksum follows, as docs/checkpoint-format.md lays them out.
inline std::vector<Range> checked_ranges(const std::string& bytes) {
  constexpr std::size_t first_text = 16;
  std::vector<Range> ranges;
  std::size_t at = first_text;
  const auto add = [&](std::size_t length) {
    if (length > bytes.size() || at + length + 4 > bytes.size()) return false;
    ranges.emplace_back(ranges.empty() ? 0 : at, at + length);
    at += length + 4;
    return true;
  };
  const auto text_size = [&] { return 8 + std::size_t{number_at<std::uint32_t>(bytes, at)}; };
  if (number_at<std::uint32_t>(bytes, 12) == 1) {
    if (add(text_size() + 65)) add(bytes.size() - at - 4);
    return ranges;
  }
  while (add(text_size() + 20)) {
    const std::size_t size = number_at<std::uint32_t>(bytes, at - 24);
    const auto count =
        number_at<std::uint64_t>(bytes, at - 20) * number_at<std::uint64_t>(bytes, at - 12);
    if (size > 0 && !add(size * count)) break;
  }
  return ranges;
}

/// Recomputes all checksums with zlib, so that changed bytes get past them.
inline std::string with_checksums(std::string bytes) {
  for (const auto& [begin, end] : checked_ranges(bytes)) {
    const auto crc = static_cast<std::uint32_t>(
        crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data() + begin), end - begin));
    std::memcpy(bytes.data() + end, &crc, sizeof crc);
  }
  return bytes;
}

/// A stream buffer that cannot seek or tell its length.
class Pipe : public std::streambuf {
 public:
  explicit Pipe(std::string bytes) : bytes_(std::move(bytes)) {
    setg(bytes_.data(), bytes_.data(), bytes_.data() + bytes_.size());
  }

 private:
  std::string bytes_;
};

}  // namespace forge
