// Each is harmless until it is armed.

__global__ void trap_when_armed(unsigned is_armed, volatile unsigned*) {
    if (is_armed) __trap();
}

__global__ void assert_when_armed(unsigned is_armed, volatile unsigned*) { assert(!is_armed); }

__global__ void write_when_armed(unsigned is_armed, volatile unsigned* target) {
    if (is_armed) *target = 1;
}
