#pragma once

#include <atomic>

#include "descent/support/compiler.hpp"

namespace descent::detail {

/// Working storage of an object that several threads may call at once: one State of each type for
/// each thread, freed with the object. A copy starts empty.
class PerThread {
 public:
  PerThread() = default;
  PerThread(const PerThread& /*other*/) noexcept {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): nothing is copied
  PerThread& operator=(const PerThread& /*other*/) noexcept { return *this; }
  ~PerThread() {
    for (Entry* entry = head_.load(); entry != nullptr;) {
      Entry* const next = entry->next;
      delete entry;
      entry = next;
    }
  }

  /// This thread's State, or null if it has none yet.
  template <class State>
  [[nodiscard]] State* find() const {
    for (Entry* entry = head_.load(); entry != nullptr; entry = entry->next) {
      if (entry->key == key<State>()) return &static_cast<Holder<State>*>(entry)->state;
    }
    return nullptr;
  }

  template <class State>
  [[nodiscard]] State& get() const {
    if (auto* state = find<State>()) return *state;
    auto* holder = new Holder<State>();
    holder->key = key<State>();
    holder->next = head_.load();
    while (!head_.compare_exchange_weak(holder->next, holder)) {
    }
    return holder->state;
  }

 private:
  struct Entry {
    const void* key = nullptr;
    Entry* next = nullptr;
    virtual ~Entry() = default;
  };
  template <class State>
  struct Holder : Entry {
    State state;
  };

  /// An address that no other type or running thread shares.
  template <class State>
  static const void* key() {
    static DESCENT_THREAD_LOCAL char marker = 0;
    return &marker;
  }

  mutable std::atomic<Entry*> head_ = nullptr;
};

}  // namespace descent::detail
