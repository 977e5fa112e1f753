#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#ifdef _WIN32
#include <io.h>
#include <share.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif

#include "descent/detail/io/bytes.hpp"

namespace descent::detail {

inline std::string quoted(const std::filesystem::path& path) { return '"' + path.string() + '"'; }

inline std::ifstream open_checkpoint(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) fail_checkpoint(quoted(path), {"is a folder"});
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    fail_checkpoint(quoted(path), {"cannot be read: ", std::generic_category().message(errno)});
  }
  return file;
}

/// Writes NAME.partial and renames it to NAME once it is on the disk, so that NAME is always whole.
/// What a killed writer leaves behind is reused by the next, and writers take turns.
class AtomicFile {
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
    if (fs::exists(old))
      fs::permissions(partial_, old.permissions() | fs::perms::owner_write, error);
  }

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  AtomicFile(AtomicFile&&) = delete;
  AtomicFile& operator=(AtomicFile&&) = delete;

  ~AtomicFile() {
    std::error_code ignored;
    if (!can_move_open_files) close();
    if (!committed_) std::filesystem::remove(partial_, ignored);
    close();
  }

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto written = ::write(file_, bytes.data(), static_cast<unsigned>(bytes.size()));
      if (written < 0 && errno != EINTR) fail_with_errno();
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void commit() {
    if (!flush_to_disk(file_)) fail_with_errno();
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
    if (file_ >= 0) ::close(std::exchange(file_, -1));
  }

#ifdef _WIN32
  static constexpr bool can_move_open_files = false;
  static bool flush_to_disk(int file) { return _commit(file) == 0; }
  void flush_folder() const {}

  void open_partial() {
    errno = _wsopen_s(&file_, partial_.c_str(), _O_WRONLY | _O_CREAT | _O_TRUNC | _O_BINARY,
                      _SH_DENYRW, _S_IREAD | _S_IWRITE);
    if (file_ < 0) fail_with_errno();
  }
#else
  static constexpr bool can_move_open_files = true;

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

  void open_partial() {
    // The writer before us may rename the file while we wait for its lock: then open it anew.
    for (struct stat held{}, named{};; close()) {
      file_ = ::open(partial_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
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
  int file_ = -1;
  bool committed_ = false;
};

}  // namespace descent::detail
