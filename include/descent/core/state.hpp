#pragma once

#include <Eigen/Core>
#include <array>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "descent/core/archive.hpp"

// How optimizers, callbacks, losses and batch sources take part in a checkpoint.

namespace descent {

class StateVisitor;

/// Has a member `remember(keep)`, which calls `keep(member)` on each part of its state.
template <class S>
concept Stateful = requires(S& object, const StateVisitor& keep) { object.remember(keep); };

/// The `keep` of `remember(keep)`. The same calls save the state and load it.
class StateVisitor {
 public:
  explicit StateVisitor(detail::Archive& archive) : archive_(&archive) {}

  /// Saves or loads a number, an enum, any Eigen object, a standard random engine or distribution,
  /// anything Stateful, or a std::vector, array, string or optional of those.
  template <class Item>
  void operator()(Item& item) const {
    static_assert(!std::is_const_v<Item>,
                  "descent: loading writes to what is kept, so remember must not be const");
    if constexpr (Stateful<Item>) {
      item.remember(*this);
    } else if constexpr (detail::Element<Item>) {
      array<Item>({1, 1}, [&](detail::Shape shape) { return memory_if(shape.size() == 1, &item); });
    } else if constexpr (requires { typename Item::Scalar; }) {
      eigen_object(item);
    } else if constexpr (requires { std::data(item) + std::size(item); }) {
      sequence(item);
    } else if constexpr (requires { item.has_value(), item.emplace(); }) {
      optional(item);
    } else {
      as_text(item);
    }
  }

  /// An option that is not state: a checkpoint that holds another value is refused, by name.
  void setting(std::string_view name, detail::Phrase value) const {
    archive_->setting(detail::join({name, " = ", value}));
  }
  template <std::same_as<double> N>
  void setting(std::string_view name, const std::optional<N>& value) const {
    setting(name, value ? detail::Phrase(*value) : detail::Phrase("unset"));
  }

  [[nodiscard]] bool is_loading() const { return archive_->is_loading(); }

  /// Throws a CheckpointError that reads "checkpoint NAME `cause`".
  [[noreturn]] void refuse(std::string_view cause) const {
    detail::raise(CheckpointError(archive_->message(cause)));
  }

  [[nodiscard]] detail::Archive& archive() const { return *archive_; }

 private:
  static std::optional<void*> memory_if(bool fits, void* memory) {
    return fits ? std::optional(memory) : std::nullopt;
  }

  template <detail::Element N>
  void array(detail::Shape shape, const auto& storage, bool row_major = false) const {
    archive_->array(detail::array_type<N>(row_major), shape, storage);
  }

  template <class Item>
  void eigen_object(Item& item) const {
    if constexpr (std::derived_from<Item, Eigen::PlainObjectBase<Item>>) {
      dense(item);
    } else if constexpr (requires { item.valuePtr(); }) {
      sparse(item);
    } else if constexpr (DenseExpression<Item>) {  // a Map, a Ref or a block
      typename Item::PlainObject copy = item;
      dense(copy);
      if (copy.rows() != item.rows() || copy.cols() != item.cols()) {
        refuse("holds state of another shape than the view that is to take it");
      }
      if (is_loading()) item = copy;
    } else if constexpr (requires { item.coeffs(); }) {  // a Quaternion, a Hyperplane
      (*this)(item.coeffs());
    } else if constexpr (requires { item.indices(); }) {  // a PermutationMatrix
      (*this)(item.indices());
    } else if constexpr (requires { item.diagonal(); }) {  // a DiagonalMatrix
      (*this)(item.diagonal());
    } else {  // a Transform
      (*this)(item.matrix());
    }
  }

  template <class Item>
  void dense(Item& item) const {
    const auto storage = [&](detail::Shape shape) {
      const bool fits = shape == detail::nearest_shape_of<Item>(shape);
      if (fits && is_loading()) detail::resize(item, shape);
      return memory_if(fits, item.data());
    };
    array<typename Item::Scalar>(detail::shape_of<Item>(item), storage,
                                 Item::IsRowMajor && !Item::IsVectorAtCompileTime);
  }

  /// As its shape, and a list of rows, columns and values.
  template <class Item>
  void sparse(Item& item) const {
    std::array<std::int64_t, 2> shape{item.rows(), item.cols()};
    std::vector<std::int64_t> places;
    std::vector<typename Item::Scalar> values;
    for (Eigen::Index outer = 0; outer < item.outerSize(); ++outer) {
      for (typename Item::InnerIterator entry(item, outer); entry; ++entry) {
        places.insert(places.end(), {entry.row(), entry.col()});
        values.push_back(entry.value());
      }
    }
    (*this)(shape);
    (*this)(places);
    (*this)(values);
    if (!is_loading()) return;
    bool possible = places.size() == 2 * values.size() && shape[0] >= 0 && shape[1] >= 0;
    for (std::size_t k = 0; k < places.size(); ++k) {
      possible = possible && places[k] >= 0 && places[k] < shape[k % 2];
    }
    if (!possible) refuse("is damaged: it holds an impossible sparse matrix");
    const auto index = [](std::int64_t i) { return static_cast<Eigen::Index>(i); };
    item.resize(index(shape[0]), index(shape[1]));
    item.reserve(static_cast<Eigen::Index>(values.size()));
    for (std::size_t k = 0; k < values.size(); ++k) {
      item.insert(index(places[2 * k]), index(places[(2 * k) + 1])) = values[k];
    }
    if constexpr (requires { item.makeCompressed(); }) item.makeCompressed();
  }

  template <class Item>
  void sequence(Item& item) const {
    using Entry = std::remove_reference_t<decltype(*std::data(item))>;
    const auto resize = [&](Index size) {
      if constexpr (requires { item.resize(0); }) item.resize(static_cast<std::size_t>(size));
      return std::ssize(item) == size;
    };
    if constexpr (detail::Element<Entry>) {
      array<Entry>({std::ssize(item), 1}, [&](detail::Shape shape) {
        const bool fits = resize(shape.size());
        return memory_if(fits, std::data(item));
      });
    } else {
      std::uint64_t size = std::size(item);
      (*this)(size);
      archive_->expect_items(size);
      if (!resize(static_cast<Index>(size))) refuse("holds a list of another length");
      for (Entry& entry : item) (*this)(entry);
    }
  }

  template <class Item>
  void optional(Item& item) const {
    bool present = item.has_value();
    (*this)(present);
    if (present != item.has_value()) present ? static_cast<void>(item.emplace()) : item.reset();
    if (item.has_value()) (*this)(*item);
  }

  /// The standard gives random engines and distributions a text form that restores them exactly.
  template <class Item>
  void as_text(Item& item) const {
    constexpr bool has_text_form = requires(std::stringstream& text) {
      typename Item::result_type;
      text << item;
      text >> item;
    };
    static_assert(has_text_form,
                  "descent: keep takes numbers, Eigen objects, random engines, a std::vector, "
                  "array, string or optional of those, or a class with a member remember(keep)");
    if constexpr (has_text_form) {
      std::stringstream stream;
      stream.imbue(std::locale::classic());
      stream << item << ' ';
      std::string text = stream.str();
      (*this)(text);
      stream.str(text);
      if (is_loading() && !(stream >> item)) refuse("holds another kind of random engine");
    }
  }

  detail::Archive* archive_;
};

}  // namespace descent
