// Copies and fills.
#include <algorithm>
#include <cstring>
#include <utility>

#include "state.h"

using namespace mock;

namespace {

uintptr_t address_of(const void* memory) { return reinterpret_cast<uintptr_t>(memory); }

// The allocation that `memory` points into, and how many of its bytes lie from there on.
std::pair<const Region*, size_t> locate(const void* memory) {
  auto after = state().regions.upper_bound(memory);
  if (after == state().regions.begin()) return {};
  auto& [start, region] = *std::prev(after);
  size_t offset = address_of(memory) - address_of(start);
  if (offset >= region.bytes) return {};
  return {&region, region.bytes - offset};
}

// Memory from a pool is usable only once its stream has reached the allocation.
bool is_on_device(const void* memory, size_t bytes, int device) {
  auto [region, room] = locate(memory);
  return region && region->kind != Memory::Pinned && region->device == device && bytes <= room &&
         region->allocated.is_reached();
}

// Memory that the mock does not know is pageable.
bool is_on_host(const void* memory, size_t bytes) {
  auto [region, room] = locate(memory);
  return region ? region->kind == Memory::Pinned && bytes <= room : memory != nullptr;
}

bool are_apart(const void* to, const void* from, size_t bytes) {
  auto [low, high] = std::minmax({address_of(to), address_of(from)});
  return high - low >= bytes;
}

hipError_t copy(void* to, const void* from, size_t bytes, hipStream_t handle) {
  Stream* stream = bound_stream(handle);
  REQUIRE(stream, hipErrorInvalidHandle);
  REQUIRE(bytes > 0 && are_apart(to, from, bytes), hipErrorInvalidValue);
  std::memcpy(to, from, bytes);
  const Region* target = locate(to).first;
  if (target && target->kind == Memory::Pooled && state().settings.version >= 70000000) {
    std::memset(to, 0, bytes);
  }
  note_copy(to, from, bytes);
  stream->submit();
  if (int code = std::exchange(state().fault_in_next_copy, 0)) begin_fault(code);
  return static_cast<hipError_t>(state().fault);
}

template <class T>
hipError_t fill(void* to, T value, size_t count, hipStream_t handle) {
  Stream* stream = bound_stream(handle);
  REQUIRE(stream, hipErrorInvalidHandle);
  if (hipError_t error = check_fill(to, sizeof(T), count)) return error;
  std::fill_n(static_cast<T*>(to), count, value);
  stream->submit();
  return hipSuccess;
}

}  // namespace

bool mock::is_pinned(const void* memory, size_t bytes) {
  return locate(memory).first && is_on_host(memory, bytes);
}

void mock::note_copy(void* to, const void* from, size_t bytes) {
  auto& copies = state().host_copies;
  std::erase_if(copies, [](auto& copy) { return copy.end && copy.end->is_reached(); });
  bool is_up = is_on_host(from, bytes);
  if (!is_up && !is_on_host(to, bytes)) return;
  copies.push_back({to, from, bytes, is_up, is_pinned(is_up ? from : to, bytes)});
}

hipError_t mock::check_copy(void* to, const void* from, size_t bytes, hipMemcpyKind direction) {
  bool is_up = direction == hipMemcpyHostToDevice, is_down = direction == hipMemcpyDeviceToHost;
  REQUIRE(is_up || is_down || direction == hipMemcpyDeviceToDevice, hipErrorInvalidValue);
  REQUIRE(is_up ? is_pinned(from, bytes) : is_on_device(from, bytes, current_device),
          hipErrorInvalidValue);
  REQUIRE(is_down ? is_pinned(to, bytes) : is_on_device(to, bytes, current_device),
          hipErrorInvalidValue);
  REQUIRE(bytes > 0 && are_apart(to, from, bytes), hipErrorInvalidValue);
  if (state().function == "hipGraphLaunch") note_copy(to, from, bytes);
  return hipSuccess;
}

hipError_t mock::check_fill(void* to, size_t element_bytes, size_t count) {
  REQUIRE(element_bytes == 1 || element_bytes == 2 || element_bytes == 4, hipErrorInvalidValue);
  REQUIRE(count > 0 && count <= SIZE_MAX / element_bytes, hipErrorInvalidValue);
  REQUIRE(address_of(to) % element_bytes == 0, hipErrorInvalidValue);
  REQUIRE(is_on_device(to, count * element_bytes, current_device), hipErrorInvalidValue);
  return hipSuccess;
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void* from, size_t bytes, hipStream_t stream) {
  ENTER();
  REQUIRE(is_on_device(to, bytes, current_device), hipErrorInvalidValue);
  REQUIRE(is_on_host(from, bytes), hipErrorInvalidValue);
  return copy(to, from, bytes, stream);
}

hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  ENTER();
  REQUIRE(is_on_host(to, bytes), hipErrorInvalidValue);
  REQUIRE(is_on_device(from, bytes, current_device), hipErrorInvalidValue);
  return copy(to, from, bytes, stream);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes,
                              hipStream_t stream) {
  ENTER();
  REQUIRE(is_on_device(to, bytes, current_device), hipErrorInvalidValue);
  REQUIRE(is_on_device(from, bytes, current_device), hipErrorInvalidValue);
  return copy(to, from, bytes, stream);
}

hipError_t hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                              size_t bytes, hipStream_t stream) {
  ENTER();
  REQUIRE(is_on_device(to, bytes, to_device), hipErrorInvalidValue);
  REQUIRE(is_on_device(from, bytes, from_device), hipErrorInvalidValue);
  for (int owner : {to_device, from_device}) {
    REQUIRE(owner == current_device || s.peers.contains({current_device, owner}),
            hipErrorPeerAccessNotEnabled);
  }
  return copy(to, from, bytes, stream);
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count,
                            hipStream_t stream) {
  ENTER();
  return fill(to, value, count, stream);
}

hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count,
                             hipStream_t stream) {
  ENTER();
  return fill(to, value, count, stream);
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  ENTER();
  return fill(to, value, count, stream);
}
