// Starts a program on the board of board.ld, and gives newlib its system calls through QEMU's
// semihosting. At the end it prints how much stack and heap the program has used.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// NOLINTBEGIN: the linker and newlib fix these names and types.
extern "C" {
extern char data_begin[], data_end[], data_in_flash[], heap_begin[];
extern void (*constructors_begin[])(), (*constructors_end[])();
int program() asm("main");
void* __dso_handle = nullptr;
}

namespace {

constexpr std::uintptr_t stack_top = 0x2002'0000;
constexpr char unused_stack = 0x5A;
char* heap_end = heap_begin;

void semihost(int operation, const void* argument) {
  asm volatile("mov r0, %0; mov r1, %1; bkpt 0xAB" ::"r"(operation), "r"(argument)
               : "r0", "r1", "memory");
}

void print(std::string_view text) {
  for (const char& letter : text) semihost(0x03, &letter);
}

void print(std::uintptr_t number) {
  if (number >= 10) print(number / 10);
  print({&"0123456789"[number % 10], 1});
}

}  // namespace

extern "C" {

[[noreturn]] void _exit(int status) {
  const volatile char* deepest = heap_end;
  while (*deepest == unused_stack) ++deepest;
  print("stack ");
  print(stack_top - reinterpret_cast<std::uintptr_t>(deepest));
  print(", heap ");
  print(static_cast<std::uintptr_t>(heap_end - heap_begin));
  print("\n");
  const std::array<int, 2> application_exit{0x20026, status};
  for (;;) semihost(0x20, application_exit.data());
}

[[noreturn]] void abort() { _exit(1); }

[[noreturn]] void fault() {
  print("hard fault\n");
  _exit(2);
}

[[noreturn]] void reset() {
  *reinterpret_cast<volatile std::uint32_t*>(0xE000'ED88) = 0xFU << 20U;  // turns the FPU on
  asm volatile("dsb; isb");
  volatile char* to = data_begin;
  for (const char* from = data_in_flash; to < data_end;) *to++ = *from++;
  while (to < heap_begin) *to++ = 0;
  const char* stack = nullptr;
  asm("mov %0, sp" : "=r"(stack));
  while (to < stack) *to++ = unused_stack;
  for (auto* constructor = constructors_begin; constructor < constructors_end;) (*constructor++)();
  _exit(program());
}

int _write(int /*file*/, const char* text, int size) {
  print({text, static_cast<std::size_t>(size)});
  return size;
}

void* _sbrk(std::ptrdiff_t size) {
  heap_end += size;
  return heap_end - size;
}
}
// NOLINTEND
