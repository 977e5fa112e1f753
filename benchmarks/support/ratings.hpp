// Matrix factorisation of random ratings: two tables of embeddings, and a sparse loss.
#pragma once

#include <descent/train.hpp>
#include <random>
#include <vector>

#include "support/subjects.hpp"

namespace bench {

struct Ratings {
  static constexpr Index usual_table_size = 120'000;
  static constexpr Index rank = 32;
  static constexpr Index batch_size = 256;
  static constexpr Index count = 800 * batch_size;

  descent::Layout layout;
  descent::Block users;
  descent::Block items;
  std::vector<Index> user;
  std::vector<Index> item;
  std::vector<float> rating;

  /// The first `rated` columns of each table have ratings.
  Ratings(Index table_size, Index rated)
      : users(layout.add("users", rank, table_size)), items(layout.add("items", rank, table_size)) {
    std::mt19937_64 random(1);
    std::uniform_int_distribution<Index> column(0, rated - 1);
    std::normal_distribution<float> normal;
    for (Index i = 0; i < count; ++i) {
      user.push_back(column(random));
      item.push_back(column(random));
      rating.push_back(normal(random));
    }
  }

  float operator()(const Vector<float>& x, const descent::Batch& batch,
                   descent::SparseGradient<Vector<float>>& g) const {
    const auto p = users(x);
    const auto q = items(x);
    // The errors first, in a loop short enough for the cache misses of several samples to overlap.
    Eigen::Array<float, batch_size, 1> errors;
    for (Index k = 0; k < batch_size; ++k) {
      const auto i = static_cast<std::size_t>(batch.data()[k]);
      errors[k] = p.col(user[i]).dot(q.col(item[i])) - rating[i];
    }
    for (Index k = 0; k < batch_size; ++k) {
      const auto i = static_cast<std::size_t>(batch.data()[k]);
      const float slope = 2 * errors[k] / batch_size;
      g.add_column(users, user[i], slope * q.col(item[i]));
      g.add_column(items, item[i], slope * p.col(user[i]));
    }
    return errors.square().mean();
  }
};

}  // namespace bench
