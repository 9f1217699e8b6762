/* Runs a kernel that wasm2c has translated. A kernel imports only fd_write, and prints one line. */
#include <stdio.h>
#include <string.h>

#include "kernel.h"

static w2c_kernel instance;

u32 w2c_wasi__snapshot__preview1_fd_write(struct w2c_wasi__snapshot__preview1 *wasi, u32 fd,
                                          u32 iovecs, u32 count, u32 written) {
  const u8 *memory = w2c_kernel_memory(&instance)->data;
  u32 line[2];
  memcpy(line, memory + iovecs, sizeof line);
  return fwrite(memory + line[0], line[1], 1, stdout) != 1;
}

int main(void) {
  wasm_rt_init();
  wasm2c_kernel_instantiate(&instance, NULL);
  w2c_kernel_0x5Fstart(&instance);
}
