#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <list>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "descent/core/learning_rate.hpp"
#include "descent/io/records.hpp"

namespace descent::detail {

/// Presents a file of format version 1 as the records of today's. That version keeps settings apart
/// from arrays, so there is a queue of each. x and the slots are read only when their turn comes.
template <std::same_as<Reader> File>
class Version1Reader final : public RecordReader {
 public:
  explicit Version1Reader(File& file) : RecordReader(file), lines_(lines_of(file.text())) {
    const auto rows = file.template number<std::int64_t>();
    const auto cols = file.template number<std::int64_t>();
    steps_ = file.template number<std::int64_t>();
    file.array(rates_.data(), 5);
    rates_[5] = not_a_number();
    rate_was_set_ = file.template number<std::uint8_t>() != 0;
    file.verify_checksum();
    scalar_size_ = number_in(line_named("scalar"), " in ");
    if (scalar_size_ == 0) file.fail({"is damaged: it names no scalar type"});
    shape_ = checked_extents(rows, cols, scalar_size_);
  }

  [[nodiscard]] int version() const override { return 1; }

  std::string next_part() override {
    if (!settings_.empty()) differs(settings_.front(), "");
    if (!arrays_.empty()) differs(arrays_.front().record.str(), "");
    switch (parts_begun_++) {
      case 0:
        return queue_weights(), "weights";
      case 1:
        return queue_optimizer(), "optimizer";
      case 2:
        return queue_training() ? "training" : "end";
      default:
        return "end";
    }
  }

  std::string skip_part() override {
    settings_.clear();
    while (!arrays_.empty()) read_payload(next_array(), nullptr);
    return next_part();
  }

  void setting(std::string_view line) override {
    if (!line.starts_with("ReduceOnPlateau watches")) RecordReader::setting(line);  // not recorded
  }

 private:
  struct Queued {
    Record record;
    std::optional<std::string> bytes{};  ///< unset if they are still in the file
  };

  Record next_setting() override {
    Record record;
    if (settings_.empty()) return record;
    record.label = std::move(settings_.front());
    settings_.pop_front();
    return record;
  }
  Record next_array() override { return arrays_.empty() ? Record{} : arrays_.front().record; }

  void read_payload(const Record& record, char* to) override {
    const std::optional<std::string>& bytes = arrays_.front().bytes;
    if (!bytes) in().bytes(to, record.bytes());
    if (bytes && to != nullptr) bytes->copy(to, bytes->size());
    arrays_.pop_front();
  }

  static std::list<std::string> lines_of(const std::string& text) {
    std::list<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) lines.push_back(line);
    return lines;
  }

  [[nodiscard]] std::string line_named(const std::string& name) const {
    for (const std::string& line : lines_) {
      if (line.starts_with(name + " = ")) return line;
    }
    return {};
  }

  /// The number that follows `before`, or 0.
  static std::uint32_t number_in(std::string_view line, std::string_view before) {
    std::uint32_t number = 0;
    if (const std::size_t at = line.find(before); at != std::string_view::npos) {
      std::from_chars(line.data() + at + before.size(), line.data() + line.size(), number);
    }
    return number;
  }

  template <Number N>
  void queue(const N* numbers, Index count) {
    const Record record{"", sizeof(N), {count, 1}};
    arrays_.push_back(
        {record, std::string(reinterpret_cast<const char*>(numbers), record.bytes())});
  }

  static Queued read_array(Reader& from, std::uint32_t element_size, std::uint64_t count) {
    if (element_size == 0) from.fail({"is damaged: it holds numbers of no size"});
    from.expect(count, element_size);
    const Record record{"", element_size, {static_cast<Index>(count), 1}};
    std::string bytes(record.bytes(), '\0');
    from.bytes(bytes.data(), bytes.size());
    return {record, std::move(bytes)};
  }

  void queue_weights() {
    memory_ = read_array(in(), sizeof(double), number_in(line_named("memory"), " = "));
    in().expect(static_cast<std::uint64_t>(shape_.size()), scalar_size_);
    settings_ = {line_named("scalar"), line_named("order")};
    for (const std::string& line : settings_) lines_.remove(line);
    arrays_.push_back({{"", scalar_size_, shape_}});
  }

  void queue_optimizer() {
    settings_ = lines_;
    arrays_.push_back(std::move(memory_));
    queue(&steps_, 1);
    queue(rates_.data(), std::ssize(rates_));
    const std::array constant{static_cast<double>(Formula::constant), rates_[1]};
    queue(constant.data(), rate_was_set_ ? 2 : 0);
    if (steps_ == 0) return;
    const std::array<std::int64_t, 2> extents{shape_.rows, shape_.cols};
    queue(extents.data(), 2);
    for (const std::string& line : lines_) {
      if (line.starts_with("slot = ")) arrays_.push_back({{"", scalar_size_, {shape_.size(), 1}}});
    }
  }

  bool queue_training() {
    std::istringstream stream(in().text());
    in().verify_checksum();
    if (stream.peek() == std::char_traits<char>::eof()) return false;
    Reader training(stream, in().name());
    const std::list<std::string> lines = lines_of(training.text());
    arrays_.push_back(read_array(training, sizeof(std::int64_t), 7));
    arrays_.push_back(read_array(training, (std::max)(scalar_size_, std::uint32_t{8}), 2));
    for (const std::string& line : lines) {
      if (!line.starts_with("callback state = ")) {
        settings_.push_back(line);
      } else if (line.ends_with("= x")) {
        arrays_.push_back(read_array(training, scalar_size_, training.number<std::uint64_t>()));
        Shape& shape = arrays_.back().record.shape;
        if (shape.size() == shape_.size()) shape = shape_;
      } else if (const std::uint32_t size = number_in(line, "list of "); size > 0) {
        arrays_.push_back(read_array(training, size, training.number<std::uint64_t>()));
      } else {
        arrays_.push_back(read_array(training, number_in(line, " = "), 1));
      }
    }
    return true;
  }

  std::list<std::string> lines_;
  Shape shape_;
  std::uint32_t scalar_size_ = 0;
  std::int64_t steps_ = 0;
  std::array<double, 6> rates_{};
  bool rate_was_set_ = false;
  Queued memory_;
  int parts_begun_ = 0;
  std::list<std::string> settings_;
  std::list<Queued> arrays_;
};

}  // namespace descent::detail
