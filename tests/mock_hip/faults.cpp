// Faults, and the copies that outlive them.
#include <cstring>

#include "state.h"

using namespace mock;

namespace {

const uint8_t* host_side(const HostCopy& copy) {
  return static_cast<const uint8_t*>(copy.is_up ? copy.from : copy.to);
}

hipError_t land(const HostCopy& copy) {
  const uint8_t* host = host_side(copy);
  REQUIRE(!copy.is_pinned || is_pinned(host, copy.bytes), hipErrorIllegalAddress);
  bool is_untouched = std::memcmp(host, copy.at_fault.data(), copy.bytes) == 0;
  REQUIRE(is_untouched, hipErrorIllegalAddress);
  std::memcpy(copy.to, copy.from, copy.bytes);
  return hipSuccess;
}

}  // namespace

void mock::begin_fault(int code) {
  State& s = state();
  s.fault = code;
  std::erase_if(s.host_copies, [](auto& copy) { return !copy.end || copy.end->is_reached(); });
  for (auto& copy : s.host_copies) {
    copy.at_fault.assign(host_side(copy), host_side(copy) + copy.bytes);
  }
}

void mock_hip_fault(int code) {
  std::lock_guard guard(state().lock);
  begin_fault(code);
}

void mock_hip_fault_in_next_copy(int code) {
  std::lock_guard guard(state().lock);
  state().fault_in_next_copy = code;
}

size_t mock_hip_bytes_in_flight() {
  std::lock_guard guard(state().lock);
  size_t bytes = 0;
  for (auto& copy : state().host_copies) {
    if (copy.end && !copy.end->is_reached()) bytes += copy.bytes;
  }
  return bytes;
}

size_t mock_hip_land_copies() {
  std::lock_guard guard(state().lock);
  size_t landed = 0;
  for (auto& copy : state().host_copies) landed += state().fault && land(copy) == hipSuccess;
  return landed;
}
