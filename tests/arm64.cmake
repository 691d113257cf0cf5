# Cross-builds for a BlueField-2's cores, and runs the tests under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
find_program(OFFPATH_QEMU NAMES qemu-aarch64 qemu-aarch64-static REQUIRED)
set(CMAKE_CROSSCOMPILING_EMULATOR ${OFFPATH_QEMU} -cpu cortex-a72 -L /usr/aarch64-linux-gnu)
# Only the headers of fmt are used, and they suit any machine.
file(GLOB fmt_DIR /usr/lib/*/cmake/fmt)
