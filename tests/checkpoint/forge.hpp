// Streams and checksums for testing the checkpoint reader on bytes that no writer would produce.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <cstring>
#include <streambuf>
#include <string>
#include <utility>

namespace forge {

inline constexpr std::size_t description_size_at = 16;
inline constexpr std::size_t description_at = 24;
inline constexpr std::size_t header_numbers_size = 65;

/// Where the header's numbers begin: rows, columns, steps, and so on.
inline std::size_t header_numbers_at(const std::string& bytes) {
  std::uint32_t description_size = 0;
  std::memcpy(&description_size, bytes.data() + description_size_at, sizeof description_size);
  return description_at + description_size;
}

/// Recomputes both checksums with zlib, so that changed bytes get past them.
inline std::string resealed(const std::string& original) {
  const std::size_t header_end =
      (original.size() < description_at ? 0 : header_numbers_at(original)) + header_numbers_size;
  if (header_end + 8 > original.size()) return original;
  std::string bytes = original;
  for (const auto& [begin, end] :
       {std::pair{std::size_t{0}, header_end}, std::pair{header_end + 4, bytes.size() - 4}}) {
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
