#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <ostream>
#include <vector>

#include "descent/core/callback.hpp"
#include "descent/core/state.hpp"
#include "descent/io/text_file.hpp"

namespace descent {

/// Records each epoch of `train`. It is part of the checkpoint, so a resumed run has all rows.
class History {
 public:
  struct Row {
    std::int64_t epoch = 0;
    std::int64_t iteration = 0;
    double loss = 0;
    std::optional<double> validation{};
    double learning_rate = 0;

    bool operator==(const Row&) const = default;

    DESCENT_ON_DEMAND void remember(const StateVisitor& keep) {
      keep(epoch);
      keep(iteration);
      keep(loss);
      keep(validation);
      keep(learning_rate);
    }
  };

  void on_start() { rows_.clear(); }

  template <Parameter V>
  void on_epoch(const Epoch<V>& epoch) {
    rows_.push_back({epoch.epoch, epoch.iteration, static_cast<double>(epoch.value),
                     std::optional<double>(epoch.validation), epoch.learning_rate});
  }

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

  /// Numbers read back exactly, whatever the locale. Without a validation its column is empty.
  void write_csv(std::ostream& out) const {
    out << "epoch,iteration,loss,validation,learning_rate\n";
    for (const Row& row : rows_) {
      out << detail::join({row.epoch, ",", row.iteration, ",", row.loss, ",",
                           row.validation ? detail::Phrase(*row.validation) : "", ",",
                           row.learning_rate, "\n"});
    }
  }

  /// Throws std::system_error if the file cannot be written.
  void write_csv(const std::filesystem::path& path) const {
    detail::write_text_file(path, [this](std::ostream& file) { write_csv(file); });
  }

  DESCENT_ON_DEMAND void remember(const StateVisitor& keep) { keep(rows_); }

 private:
  std::vector<Row> rows_;
};

}  // namespace descent
