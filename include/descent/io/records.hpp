#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "descent/core/archive.hpp"
#include "descent/io/bytes.hpp"

// A checkpoint is a list of records, each a setting or an array: see docs/checkpoint-format.md.

namespace descent::detail {

/// The setting that starts each part of a checkpoint.
inline constexpr std::string_view part_prefix = "part = ";

/// Two lines that differ, for a message. An empty one is missing.
inline std::string difference(std::string_view theirs, std::string_view ours) {
  const auto shown = [](std::string_view line) {
    constexpr std::size_t longest = 200;
    return line.empty() ? "nothing" : join({"\"", line.substr(0, longest), "\""});
  };
  return join({shown(theirs), " there, but ", shown(ours), " here"});
}

struct Record {
  std::string label;  ///< a setting's line, or an array's type; empty if that is unknown
  std::uint32_t element_size = 0;  ///< 0 for a setting
  Shape shape{};

  [[nodiscard]] std::size_t bytes() const {
    return static_cast<std::size_t>(shape.size()) * element_size;
  }
  [[nodiscard]] std::string str() const {
    if (element_size == 0) return label;
    return join({label.empty() ? "an" : label, " array of ", shape.str(), " with ", element_size,
                 " bytes a number"});
  }
};

inline Record record_for(const ArrayType& type, Shape shape) {
  return {join({type.kind, type.row_major ? " by rows" : ""}),
          static_cast<std::uint32_t>(type.element_size), shape};
}

class RecordWriter final : public Archive {
 public:
  explicit RecordWriter(ByteSink sink) : out_(sink) {}

  void part(std::string_view name) { setting(join({part_prefix, name})); }
  void setting(std::string_view line) override { header({std::string(line)}); }
  void array(const ArrayType& type, Shape shape, Storage storage) override {
    const Record record = record_for(type, shape);
    header(record);
    out_.bytes({static_cast<const char*>(storage(shape).value_or(nullptr)), record.bytes()});
    out_.write_checksum();
  }

  /// For an array whose bytes the caller writes in pieces.
  void header(const Record& record) {
    out_.text(record.label);
    out_.number(record.element_size);
    out_.number<std::int64_t>(record.shape.rows);
    out_.number<std::int64_t>(record.shape.cols);
    out_.write_checksum();
  }
  Writer& bytes() { return out_; }

 private:
  Writer out_;
};

/// Reads the records of the current format. A reader of an older one derives from it.
class RecordReader : public Archive {
 public:
  explicit RecordReader(Reader& in) : in_(in) {}

  [[nodiscard]] virtual int version() const { return 2; }

  /// The name of the part that comes next. All of the last one must have been read.
  virtual std::string next_part() {
    const Record record = next_setting();
    if (!record.label.starts_with(part_prefix)) differs(record.str(), "");
    return record.label.substr(part_prefix.size());
  }

  /// Verifies the rest of this part without keeping it, and gives the name of the next.
  virtual std::string skip_part() {
    for (Record record = next_array();; record = next_array()) {
      if (record.element_size > 0) read_payload(record, nullptr);
      if (record.element_size == 0 && record.label.starts_with(part_prefix)) {
        return record.label.substr(part_prefix.size());
      }
    }
  }

  /// The next setting's line, whatever it is.
  std::string any_setting() { return next_setting().str(); }

  /// What a difference means from here on, and what to do about it.
  void expect(std::string_view mismatch, std::string_view advice = {}) {
    mismatch_ = mismatch;
    advice_ = advice;
  }

  [[nodiscard]] bool is_loading() const final { return true; }

  void setting(std::string_view line) override {
    if (const std::string theirs = next_setting().str(); theirs != line) differs(theirs, line);
  }

  void array(const ArrayType& type, Shape shape, Storage storage) final {
    const Record ours = record_for(type, shape);
    const Record theirs = next_array();
    const bool same_type = theirs.element_size == ours.element_size &&
                           (theirs.label.empty() || theirs.label == ours.label);
    const std::optional<void*> memory = same_type ? storage(theirs.shape) : std::nullopt;
    if (!memory) differs(theirs.str(), ours.str());
    char* const bytes = static_cast<char*>(*memory);
    read_payload(theirs, bytes);
    for (std::size_t i = 0; type.kind == "flag" && i < theirs.bytes(); ++i) {
      bytes[i] = bytes[i] != 0 ? 1 : 0;
    }
  }

  void expect_items(std::uint64_t count) final { in_.expect(count, 1); }

  [[nodiscard]] std::string message(std::string_view cause) const final {
    return checkpoint_message(in_.name(), {cause});
  }

 protected:
  virtual Record next_setting() { return read_header(); }
  virtual Record next_array() { return read_header(); }

  /// `to` is null to skip the bytes.
  virtual void read_payload(const Record& record, char* to) {
    in_.bytes(to, record.bytes());
    in_.verify_checksum();
  }

  [[noreturn]] void differs(std::string_view theirs, std::string_view ours) const {
    if (theirs.starts_with(part_prefix)) theirs = {};
    in_.fail({mismatch_, ": ", difference(theirs, ours), advice_});
  }

  /// Refuses a shape that is impossible, or that the file is too short for.
  [[nodiscard]] Shape checked_extents(std::int64_t rows, std::int64_t cols,
                                      std::uint64_t element_size) const {
    constexpr std::int64_t most = (std::numeric_limits<Eigen::Index>::max)();
    if (rows < 0 || cols < 0 || cols > most || rows > most / (std::max<std::int64_t>)(cols, 1)) {
      in_.fail({"is damaged: its header holds an impossible number"});
    }
    in_.expect(static_cast<std::uint64_t>(rows * cols), element_size);
    return {static_cast<Index>(rows), static_cast<Index>(cols)};
  }

  Reader& in() { return in_; }

 private:
  Record read_header() {
    Record record{in_.text(), in_.number<std::uint32_t>()};
    const auto rows = in_.number<std::int64_t>();
    const auto cols = in_.number<std::int64_t>();
    in_.verify_checksum();
    record.shape = checked_extents(rows, cols, record.element_size);
    return record;
  }

  Reader& in_;
  std::string_view mismatch_ = "holds other state";
  std::string_view advice_;
};

}  // namespace descent::detail
