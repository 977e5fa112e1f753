/* QEMU's mps2-an386, a Cortex-M4, used as if it had 1 MB of flash and 128 kB of RAM. */
MEMORY {
  flash (rx) : ORIGIN = 0, LENGTH = 1M
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 128K
}

SECTIONS {
  .text : {
    LONG(ORIGIN(ram) + LENGTH(ram))  /* the vector table: the stack, reset, NMI and hard fault */
    LONG(reset | 1) LONG(fault | 1) LONG(fault | 1)
    *(.text .text.* .rodata .rodata.*)
    . = ALIGN(4);
    constructors_begin = .;
    KEEP(*(SORT(.init_array.*) .init_array))
    constructors_end = .;
  } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : { data_begin = .; *(.data .data.*) data_end = .; } > ram AT > flash
  data_in_flash = LOADADDR(.data);
  .bss : { *(.bss .bss.* COMMON) . = ALIGN(8); heap_begin = .; } > ram
}
ENTRY(reset)
