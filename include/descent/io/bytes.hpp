#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "descent/io/crc32.hpp"
#include "descent/support/errors.hpp"
#include "descent/support/function_ref.hpp"

// Numbers and text as checksummed bytes.

namespace descent::detail {

template <class N>
concept Encodable = Number<N> && std::endian::native == std::endian::little;

/// Small enough to stay in cache between the checksum and the copy.
inline constexpr std::size_t io_chunk = std::size_t{1} << 18U;

inline std::string checkpoint_message(std::string_view name, std::initializer_list<Phrase> cause) {
  return join({"descent: checkpoint ", name, " ", join(cause)});
}

[[noreturn]] DESCENT_COLD inline void fail_checkpoint(std::string_view name,
                                                      std::initializer_list<Phrase> cause) {
  raise(CheckpointError(checkpoint_message(name, cause)));
}

using ByteSink = FunctionRef<void(std::string_view)>;

class Writer {
 public:
  explicit Writer(ByteSink sink) : sink_(sink) {}

  void bytes(std::string_view data) {
    for (std::size_t at = 0; at < data.size(); at += io_chunk) {
      const std::string_view chunk = data.substr(at, io_chunk);
      crc_.add(chunk.data(), chunk.size());
      sink_(chunk);
    }
  }

  template <Encodable N>
  void array(const N* numbers, Index count) {
    bytes({reinterpret_cast<const char*>(numbers), static_cast<std::size_t>(count) * sizeof(N)});
  }

  template <Encodable N>
  void number(N value) {
    array(&value, 1);
  }

  void text(std::string_view content) {
    number<std::uint64_t>(content.size());
    bytes(content);
  }

  /// Bytes that end in a checksum of their own.
  void records(std::string_view data) { sink_(data); }

  /// Writes the checksum of all bytes since the last one.
  void write_checksum() {
    number(crc_.value());
    crc_ = {};
  }

 private:
  ByteSink sink_;
  Crc32 crc_;
};

class Reader {
 public:
  /// Reads through the stream's buffer, so that its exception mask and state play no part.
  Reader(std::istream& in, std::string name) : source_(in.rdbuf()), name_(std::move(name)) {
    if (!in) fail({"cannot be read"});
    const std::streamoff here = source_->pubseekoff(0, std::ios::cur, std::ios::in);
    const std::streamoff end =
        here < 0 ? -1 : std::streamoff{source_->pubseekoff(0, std::ios::end, std::ios::in)};
    if (end < 0) return;
    source_->pubseekpos(here, std::ios::in);
    left_ = static_cast<std::uint64_t>((std::max)(end - here, std::streamoff{0}));
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  [[noreturn]] void fail(std::initializer_list<Phrase> cause) const {
    fail_checkpoint(name_, cause);
  }

  /// Makes sure that `count` items follow, before anything is allocated for them. A stream that
  /// cannot tell its length, such as a pipe, is read ahead piece by piece.
  void expect(std::uint64_t count, std::uint64_t item_size) {
    if (item_size > 0 && count > left_.value_or(largest) / item_size) fail_truncated();
    while (!left_ && unread() < count * item_size) {
      constexpr std::uint64_t largest_piece = 4096;
      const auto piece =
          static_cast<std::size_t>((std::min)((count * item_size) - unread(), largest_piece));
      ahead_.append(piece, '\0');
      fetch(&ahead_[ahead_.size() - piece], piece);
    }
  }

  /// With a null `to` they go into the checksum alone.
  void bytes(char* to, std::size_t count) {
    if (to == nullptr) return skip(count);
    while (count > 0) {
      const std::size_t got = (std::min)(count, ahead_.empty() ? io_chunk : unread());
      ahead_.empty() ? fetch(to, got) : take_ahead(to, got);
      crc_.add(to, got);
      to += got;
      count -= got;
    }
  }

  template <Encodable N>
  void array(N* numbers, Index count) {
    bytes(reinterpret_cast<char*>(numbers), static_cast<std::size_t>(count) * sizeof(N));
  }

  template <Encodable N>
  N number() {
    N value{};
    array(&value, 1);
    return value;
  }

  std::string text() {
    const auto size = number<std::uint64_t>();
    expect(size, 1);
    std::string content(static_cast<std::size_t>(size), '\0');
    bytes(content.data(), content.size());
    return content;
  }

  void verify_checksum() {
    const std::uint32_t computed = crc_.value();
    if (number<std::uint32_t>() != computed) fail({"is damaged: its checksum does not match"});
    crc_ = {};
  }

  void require_end() const {
    if (source_->sgetc() != std::char_traits<char>::eof()) {
      fail({"is damaged: more bytes follow its end"});
    }
  }

 private:
  static constexpr std::uint64_t largest = std::uint64_t{1} << 62U;

  [[noreturn]] void fail_truncated() const { fail({"is truncated or damaged: it ends too soon"}); }

  void skip(std::size_t count) {
    std::string buffer((std::min)(count, io_chunk), '\0');
    for (; count > 0; count -= (std::min)(count, io_chunk))
      bytes(buffer.data(), (std::min)(count, io_chunk));
  }

  void fetch(char* to, std::size_t count) {
    const auto wanted = static_cast<std::streamsize>(count);
    if (source_->sgetn(to, wanted) != wanted) fail_truncated();
    if (left_) *left_ -= (std::min<std::uint64_t>)(count, *left_);
  }

  [[nodiscard]] std::size_t unread() const { return ahead_.size() - taken_; }

  void take_ahead(char* to, std::size_t count) {
    taken_ += ahead_.copy(to, count, taken_);
    if (unread() > 0) return;
    std::string().swap(ahead_);
    taken_ = 0;
  }

  std::streambuf* source_;
  std::string name_;
  std::optional<std::uint64_t> left_;
  std::string ahead_;
  std::size_t taken_ = 0;  ///< from `ahead_`
  Crc32 crc_;
};

}  // namespace descent::detail
