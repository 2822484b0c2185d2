// A libamdhip64.so.6 for tests: HIP's interface and quirks, with no GPU behind them.
//
// .ci/build-mock compiles it against AMD's headers. To use it, put its folder first in
// ASYNC_HIP_LIBRARY_PATH, and a real ROCm's lib folder after it for hiprtc. The subfolder
// without-pools holds a build that lacks the functions of stream-ordered pools, and without-malloc
// one that lacks hipMalloc. All state is process-wide.
//
// Its devices are gfx90a and load real code objects. Copies and fills take effect at once, on host
// memory, so a test can read a device address. Kernels do not run: launches are only recorded,
// and every kernel allows 1,024 threads and has its highest occupancy with 768. graphs.cpp lists
// what its graphs get wrong.
//
// hipFree waits for all the work that its device has, and from 7.0 on, a pool's memory loses what
// is copied into it.
//
// A call that the real runtime would refuse, or that breaks a rule of the backend's, is a
// *violation*: it fails, is printed to standard error, and is counted.
//
// Environment variables, read at the first call:
//
//   MOCK_HIP_DEVICES          how many devices there are (2)
//   MOCK_HIP_VERSION          the runtime's version (60342134). Below 60100000, running out of
//                             device memory is success with a null pointer.
//   MOCK_HIP_INIT_ERROR       the code that initialisation fails with (0)
//   MOCK_HIP_PEER_ACCESS      whether devices can reach each other (1)
//   MOCK_HIP_POOLS            whether devices have memory pools (1 from 60200000 on)
//   MOCK_HIP_MEMORY           bytes of memory on each device, and of pinned memory (1 GiB)
//   MOCK_HIP_PENDING_QUERIES  how many queries find new work not ready (3)
//   MOCK_HIP_RECORD_MICROS    how long each record of an event takes, by the device's clock (1000)
#pragma once

#include <cstddef>
#include <cstdint>

// The pointers stay valid for the life of the process. `arguments` is null where there are none.
struct MockHipLaunch {
  const char* function;
  const uint8_t* arguments;
  size_t argument_bytes;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;
  int32_t device;
};

extern "C" {

size_t mock_hip_violation_count();
// Null past the last one.
const char* mock_hip_violation(size_t index);

// Null before the first launch.
const MockHipLaunch* mock_hip_last_launch();
// How often the HIP function of this name has been called.
size_t mock_hip_calls(const char* function);
// How many "streams", "events", "pools", "allocations", "pinned", "modules", "graphs", "edges" of
// those, "executables" or "waiting frees" exist.
size_t mock_hip_live(const char* kind);

// Makes the next call of this function return `code`, which HIP need not know.
void mock_hip_fail_next(const char* function, int code);
// Makes every later call return `code`, as ROCm 7 does after a fault.
void mock_hip_fault(int code);
// Has the fault strike within the next copy's call, which returns it though the copy is queued.
void mock_hip_fault_in_next_copy(int code);
// The bytes of all unfinished copies to and from the host, those of graphs included.
size_t mock_hip_bytes_in_flight();
// Carries out, once more, those that were unfinished at the fault, which does not stop them, and
// returns how many. It is a violation if one's host memory has been unpinned or changed since.
size_t mock_hip_land_copies();
// While set, no unfinished work finishes, as behind a long kernel.
void mock_hip_hold(bool is_held);
// Holds only the next stream that is given work, until `mock_hip_hold(false)`.
void mock_hip_hold_next_stream();
// Of those streams, lets go of the one that has been held the longest.
void mock_hip_release_first_stream();
// While set, a foreign graph capture is under way in global mode: to query, synchronise or pin
// memory outside relaxed capture mode is a violation.
void mock_hip_capture(bool is_capturing);
}
