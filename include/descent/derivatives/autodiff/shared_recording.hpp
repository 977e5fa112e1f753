#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

#include "descent/derivatives/autodiff/tape.hpp"
#include "descent/support/random.hpp"

#ifdef DESCENT_THREADS
#include <mutex>
#endif

// A cursor is thread-local, and a Windows DLL or a plugin has a copy of its own. Arithmetic that
// finds no cursor for its call looks the stamp up in a list of shared recordings instead.

namespace descent::detail::ad {

#ifdef DESCENT_THREADS
using Mutex = std::mutex;
#else
struct Mutex {
  void lock() {
    while (locked.exchange(true, std::memory_order_acquire)) {
    }
  }
  void unlock() { locked.store(false, std::memory_order_release); }

  std::atomic<bool> locked = false;
};
#endif

/// While it lives, any thread in any library can add to this thread's Recording.
template <Real T>
class SharedRecording {
  using Link = TapeLink<T>;

 public:
  SharedRecording() : list_(&list_or_new()), cursor_(std::exchange(cursor<T>(), {})) {
    list_->mutex.lock();
    next_ = std::exchange(list_->first, this);
    list_->mutex.unlock();
  }
  SharedRecording(const SharedRecording&) = delete;
  SharedRecording& operator=(const SharedRecording&) = delete;
  ~SharedRecording() {
    list_->mutex.lock();
    SharedRecording** place = &list_->first;
    while (*place != this) place = &(*place)->next_;
    *place = next_;
    ++list_->ended;
    list_->mutex.unlock();
    while (Block* const block = last_block_) {
      std::copy_n(block->nodes(), block->length, cursor_.nodes + block->begin);
      last_block_ = block->previous;
      std::free(block);
    }
    cursor<T>() = cursor_;
  }

  /// Gives this thread the cursor of the shared recording with a stamp, if there is one, and keeps
  /// other threads waiting for it.
  class Lock {
   public:
    explicit Lock(Stamp stamp) : recording_(find(stamp & ~singular_flag)) {
      if (recording_ == nullptr) return;
      recording_->mutex_.lock();
      std::swap(cursor<T>(), recording_->cursor_);
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      if (recording_ == nullptr) return;
      std::swap(cursor<T>(), recording_->cursor_);
      recording_->mutex_.unlock();
    }

   private:
    friend SharedRecording;
    SharedRecording* recording_;
  };

  /// A link that holds the address of the list in place of a stamp and a node. A library that adds
  /// two of them learns where the list is. The lowest bits are random, since a sum of equal keys
  /// needs no tape.
  static Link address_link() {
    const auto address = std::uint64_t{reinterpret_cast<std::uintptr_t>(&list_or_new())};
    const std::uint64_t random = SplitMix64(new_stamp()).next() % (alignof(List) >> flag_bits);
    return {1, address_mask | (address >> flag_bits) | random};
  }

  /// a + b. Without a recording for their call, that makes the adjoint of node 0 NaN.
  DESCENT_NOINLINE static Link add(Link a, Link b) {
    if (((a.key | b.key) & address_mask) != 0) {
      const std::uint64_t key = (a.key & address_mask) != 0 ? a.key : b.key;
      const auto address = static_cast<std::uintptr_t>(key << flag_bits) & ~(alignof(List) - 1);
      known_list() = reinterpret_cast<List*>(address);  // NOLINT(performance-no-int-to-ptr)
      return address_link();
    }
    const Stamp stamps = a.stamp() | b.stamp();
    const std::uint64_t key = Link::to(0, stamps).key;
    if (a.is_zero() && b.is_zero()) return {0, key};  // `Tape::varies` cannot see into the blocks
    static DESCENT_THREAD_LOCAL Writer writer;
    // A node must follow its operands, which another thread may have written to a later block.
    if (!writer.is_for(stamps) || writer.used == writer.block->length ||
        writer.block->begin + writer.used <= (std::max)(a.node(), b.node())) {
      if (!writer.take_block(stamps)) return {static_cast<T>(not_a_number()), key};
    }
    writer.block->nodes()[writer.used] = {a.scale, b.scale, a.node(), b.node()};
    return {1, key | (writer.block->begin + writer.used++)};
  }

 private:
  static constexpr unsigned flag_bits = 2;
  static constexpr std::uint64_t address_mask = std::uint64_t{address_flag} << Link::node_bits;

  /// Its alignment leaves a key room for the flags and for 8 random bits.
  struct alignas(1024) List {
    Mutex mutex;
    SharedRecording* first = nullptr;
    std::atomic<std::size_t> ended = 0;  ///< how many recordings have left it
  };

  /// A range of the tape that one thread fills with no lock. The tape may move until the call ends,
  /// so the nodes follow this header. Those that stay zero have no effect.
  struct alignas(Node<T>) alignas(void*) Block {
    Block* previous;
    std::size_t begin;
    std::size_t length;

    Node<T>* nodes() { return reinterpret_cast<Node<T>*>(this + 1); }
  };

  /// A thread's place in its latest block.
  struct Writer {
    const List* list = nullptr;
    std::size_t ended = 0;
    Stamp stamp = 0;
    Block* block = nullptr;
    std::size_t used = 0;

    [[nodiscard]] bool is_for(Stamp stamps) const {
      return list != nullptr && stamp == (stamps & ~singular_flag) && ended == list->ended;
    }

    /// Twice as long as the part of the last one that was used, so that little is left empty.
    DESCENT_NOINLINE bool take_block(Stamp stamps) {
      constexpr std::size_t longest = 4096;  // the lock and the allocation are then negligible
      const std::size_t length = std::clamp<std::size_t>(2 * used, 2, longest);
      const Lock lock(stamps);
      SharedRecording* const owner = lock.recording_;
      if (owner == nullptr) return false;
      Tape<T>::make_room(length);
      void* const memory = std::calloc(1, sizeof(Block) + (length * sizeof(Node<T>)));
      if (memory == nullptr) raise(std::bad_alloc());
      block = owner->last_block_ =
          ::new (memory) Block{owner->last_block_, cursor<T>().size, length};
      cursor<T>().size += length;
      list = owner->list_;
      ended = list->ended;
      stamp = owner->stamp_;
      used = 0;
      return true;
    }
  };

  /// The list that this program or library has made or learned of.
  static std::atomic<List*>& known_list() {
    static std::atomic<List*> list = nullptr;
    return list;
  }

  /// It is never freed, since a library that knows it may outlast the one that made it.
  static List& list_or_new() {
    List* known = known_list();
    if (known != nullptr) return *known;
    auto* const made = new List;
    if (known_list().compare_exchange_strong(known, made)) return *made;
    delete made;
    return *known;
  }

  static SharedRecording* find(Stamp stamp) {
    List* const list = stamp != 0 ? known_list().load() : nullptr;
    if (list == nullptr) return nullptr;
    list->mutex.lock();
    SharedRecording* recording = list->first;
    while (recording != nullptr && recording->stamp_ != stamp) recording = recording->next_;
    list->mutex.unlock();
    return recording;
  }

  List* list_;
  Cursor<T> cursor_;
  Stamp stamp_ = cursor_.link(0).stamp();
  SharedRecording* next_ = nullptr;
  Mutex mutex_;  // for the cursor, its tape and the blocks
  Block* last_block_ = nullptr;
};

/// a + b, if the tape is full, a flag is set, or this thread has no cursor for their call.
template <Real T>
DESCENT_COLD TapeLink<T> add_links(TapeLink<T> a, TapeLink<T> b) {
  const std::uint64_t stamps = (a.key | b.key) & TapeLink<T>::stamp_mask;
  Cursor<T>& at = cursor<T>();
  if (!at.records(stamps)) return SharedRecording<T>::add(a, b);
  if (at.size == at.capacity) Tape<T>::make_room(1);
  return at.append(a, b, stamps);
}

}  // namespace descent::detail::ad
