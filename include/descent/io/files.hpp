#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "descent/io/bytes.hpp"
#include "descent/io/text_file.hpp"

#ifdef DESCENT_OPERATING_SYSTEM
#include <fcntl.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <io.h>
#include <share.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif
#endif

namespace descent::detail {

#ifdef DESCENT_OPERATING_SYSTEM
DESCENT_ON_DEMAND std::ifstream open_checkpoint(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (is_directory(status)) fail_checkpoint(quoted(path), {"is a folder"});
  // Opening a FIFO would wait for a writer.
  if (is_other(status)) fail_checkpoint(quoted(path), {"is not a regular file"});
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    fail_checkpoint(quoted(path), {"cannot be read: ", std::generic_category().message(errno)});
  }
  return file;
}

/// Writes NAME.partial and renames it to NAME once it is on the disk, so that NAME is always whole.
/// A lock serializes writers, and the partial file of a killed writer is reused.
DESCENT_ON_DEMAND class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path) : name_(quoted(path)) {
    namespace fs = std::filesystem;
    std::error_code error;
    target_ = fs::absolute(path, error);
    // Replace the file that a link points to, not the link. A loop of links fails in `status`.
    const fs::file_status old = fs::status(target_, error);
    if (!fs::status_known(old)) fail(error);
    while (fs::is_symlink(target_, error)) {
      target_ = target_.parent_path() / fs::read_symlink(target_, error);
    }
    if (!target_.has_filename() || (fs::exists(old) && !fs::is_regular_file(old))) {
      fail_checkpoint(name_, {"cannot be written: it does not name a regular file"});
    }
    partial_ = fs::path(target_) += ".partial";
    open_partial();
    if (fs::exists(old)) permissions_ = old.permissions();
    keep_permissions();
  }

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  ~AtomicFile() {
    std::error_code ignored;
    if (!can_move_open_files) close();
    if (!committed_) std::filesystem::remove(partial_, ignored);
    close();
  }

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto written = write_some(file_, bytes);
      if (written < 0 && errno != EINTR) fail_with_errno();
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void commit() {
    if (!flush_to_disk(file_)) fail_with_errno();
    keep_permissions();  // again, since a waiting writer may have made the file writable
    if (!can_move_open_files) close();
    std::error_code error;
    std::filesystem::rename(partial_, target_, error);
    if (error) fail(error);
    committed_ = true;
    flush_folder();
  }

 private:
  [[noreturn]] void fail(std::error_code error) const {
    fail_checkpoint(name_, {"cannot be written: ", error.message()});
  }
  [[noreturn]] void fail_with_errno() const { fail({errno, std::generic_category()}); }

  void close() {
    if (file_ >= 0) close_file(std::exchange(file_, -1));
  }

#ifdef _WIN32
  static constexpr bool can_move_open_files = false;
  static bool flush_to_disk(int file) { return _commit(file) == 0; }
  static void close_file(int file) { _close(file); }
  static int write_some(int file, std::string_view bytes) {
    return _write(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  }
  void flush_folder() const {}
  // The one permission here is "read-only", and Windows refuses to replace such a file.
  void keep_permissions() const {}

  void open_partial() {
    errno = _wsopen_s(&file_, partial_.c_str(),
                      _O_WRONLY | _O_CREAT | _O_TRUNC | _O_BINARY | _O_NOINHERIT, _SH_DENYRW,
                      _S_IREAD | _S_IWRITE);
    if (file_ < 0) fail_with_errno();
  }
#else
  static constexpr bool can_move_open_files = true;
  static void close_file(int file) { ::close(file); }
  static ssize_t write_some(int file, std::string_view bytes) {
    return ::write(file, bytes.data(), bytes.size());
  }
  // It may fail, on a file system that has no permissions.
  void keep_permissions() const {
    if (permissions_) ::fchmod(file_, static_cast<mode_t>(*permissions_));
  }

  static bool flush_to_disk(int file) {
#ifdef F_FULLFSYNC  // on macOS, fsync stops at the drive's cache
    if (::fcntl(file, F_FULLFSYNC) == 0) return true;
#endif
    return ::fsync(file) == 0;
  }

  /// Makes the rename durable. EINVAL is a file system that has no such operation.
  void flush_folder() {
    close();
    file_ = ::open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (file_ >= 0 && !flush_to_disk(file_) && errno != EINVAL) fail_with_errno();
  }

  /// O_NONBLOCK makes a FIFO fail at once, and has no effect on a regular file.
  [[nodiscard]] int open_unlocked() const {
    constexpr int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    const int file = ::open(partial_.c_str(), flags, 0666);
    if (file >= 0 || errno != EACCES) return file;
    // The partial file of a read-only checkpoint is read-only too.
    namespace fs = std::filesystem;
    std::error_code ignored;
    fs::permissions(partial_, fs::perms::owner_write, fs::perm_options::add, ignored);
    return ::open(partial_.c_str(), flags, 0666);
  }

  void open_partial() {
    // The writer before us may rename the file while we wait for its lock: then open it anew.
    for (struct stat held{}, named{};; close()) {
      file_ = open_unlocked();
      if (file_ < 0) fail_with_errno();
      // Some cluster file systems have no locks; one writer is still safe there.
      if (::flock(file_, LOCK_EX) != 0 && errno == EINTR) continue;
      if (::fstat(file_, &held) != 0) break;
      if (::stat(partial_.c_str(), &named) != 0 || held.st_ino != named.st_ino) continue;
      if (::ftruncate(file_, 0) == 0) return;
      break;
    }
    const std::error_code error(errno, std::generic_category());
    close();
    fail(error);
  }
#endif

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::optional<std::filesystem::perms> permissions_;  // of the file that is replaced
  int file_ = -1;
  bool committed_ = false;
};
#else
[[noreturn]] inline std::ifstream open_checkpoint(const std::filesystem::path& path) {
  fail_checkpoint(quoted(path), {"is a file, but this system has none; use a stream"});
}

DESCENT_ON_DEMAND struct AtomicFile {
  explicit AtomicFile(const std::filesystem::path& path) { open_checkpoint(path); }
  void write(std::string_view /*bytes*/) {}
  void commit() {}
};
#endif

}  // namespace descent::detail
