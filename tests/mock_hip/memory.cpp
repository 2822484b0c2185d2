// Device memory, pools, peer access and pinned memory.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "state.h"

namespace mock {

void* allocate(Region region) {
  constexpr size_t kAlignment = 256;
  void* memory = std::aligned_alloc(kAlignment, (region.bytes / kAlignment + 1) * kAlignment);
  std::memset(memory, 0xa5, region.bytes);
  state().regions.emplace(memory, std::move(region));
  return memory;
}

void release(void* memory) {
  state().regions.erase(memory);
  std::free(memory);
}

static Region* allocation_at(void* memory, Memory kind) {
  auto found = state().regions.find(memory);
  return found != state().regions.end() && found->second.kind == kind ? &found->second : nullptr;
}

static bool names_device(hipMemLocation location) {
  return location.type == hipMemLocationTypeDevice && is_device(location.id);
}

// Books the bytes on the device, if it has room.
static bool take_bytes(int device, size_t bytes) {
  size_t& used = state().used_bytes[device];
  if (bytes > state().settings.memory - used) return false;
  used += bytes;
  return true;
}

static hipError_t exhausted(void** memory) {
  *memory = nullptr;
  return state().settings.version < 60100000 ? hipSuccess : hipErrorOutOfMemory;
}

// Waits for the work that the device has now. Other threads' calls go on meanwhile.
static void finish_work(int device) {
  State& s = state();
  std::vector<Marker> ends;
  for (auto& [handle, stream] : s.streams) {
    if (stream.device == device) ends.push_back(stream.end);
  }
  auto is_stuck = [&](Marker& end) {
    return !end.is_reached() && (s.is_held || end.progress->is_held);
  };
  s.waiting_frees++;
  s.hold_ended.wait(s.lock, [&] { return std::ranges::none_of(ends, is_stuck); });
  s.waiting_frees--;
  for (auto& end : ends) end.progress->finished = std::max(end.progress->finished, end.position);
}

}  // namespace mock

using namespace mock;

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  ENTER();
  *total = s.settings.memory;
  *free = *total - s.used_bytes[current_device];
  return hipSuccess;
}

hipError_t hipMalloc(void** memory, size_t bytes) {
  ENTER();
  REQUIRE(bytes > 0, hipErrorInvalidValue);
  REQUIRE(spares_captures(), hipErrorStreamCaptureUnsupported);
  if (!take_bytes(current_device, bytes)) return exhausted(memory);
  *memory = allocate({Memory::Plain, current_device, bytes});
  return hipSuccess;
}

hipError_t hipFree(void* memory) {
  ENTER();
  Region* region = allocation_at(memory, Memory::Plain);
  REQUIRE(region, hipErrorInvalidValue);
  REQUIRE(spares_captures(), hipErrorStreamCaptureUnsupported);
  finish_work(region->device);
  s.used_bytes[region->device] -= region->bytes;
  release(memory);
  return hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int owner, unsigned flags) {
  ENTER();
  REQUIRE(flags == 0, hipErrorInvalidValue);
  REQUIRE(is_device(owner) && owner != current_device, hipErrorInvalidDevice);
  REQUIRE(s.settings.peer_access, hipErrorInvalidDevice);
  bool is_new = s.peers.emplace(current_device, owner).second;
  return is_new ? hipSuccess : hipErrorPeerAccessAlreadyEnabled;
}

hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* properties) {
  ENTER();
  REQUIRE(s.settings.pools, hipErrorNotSupported);
  REQUIRE(properties->allocType == hipMemAllocationTypePinned, hipErrorInvalidValue);
  REQUIRE(properties->handleTypes == hipMemHandleTypeNone, hipErrorInvalidValue);
  REQUIRE(names_device(properties->location), hipErrorInvalidValue);
  REQUIRE(!properties->win32SecurityAttributes && !properties->maxSize, hipErrorInvalidValue);
  REQUIRE(std::ranges::max(properties->reserved) == 0, hipErrorInvalidValue);
  *pool = s.pools.add({properties->location.id, {}});
  return hipSuccess;
}

hipError_t hipMemPoolSetAccess(hipMemPool_t handle, const hipMemAccessDesc* list, size_t count) {
  ENTER();
  Pool* pool = s.pools.find(handle);
  REQUIRE(pool && count > 0, hipErrorInvalidValue);
  REQUIRE(s.settings.peer_access, hipErrorInvalidDevice);
  for (auto* access = list; access < list + count; access++) {
    REQUIRE(names_device(access->location), hipErrorInvalidValue);
    REQUIRE(access->location.id != pool->device, hipErrorInvalidDevice);
    REQUIRE(access->flags == hipMemAccessFlagsProtReadWrite, hipErrorInvalidValue);
    s.peers.emplace(access->location.id, pool->device);
  }
  return hipSuccess;
}

hipError_t hipMemPoolTrimTo(hipMemPool_t handle, size_t bytes_to_keep) {
  ENTER();
  Pool* pool = s.pools.find(handle);
  REQUIRE(pool && bytes_to_keep == 0, hipErrorInvalidValue);
  std::erase_if(pool->freed, [&](auto& block) {
    auto& [freed, bytes] = block;
    if (freed.is_reached()) s.used_bytes[pool->device] -= bytes;
    return freed.is_reached();
  });
  return hipSuccess;
}

hipError_t hipMallocFromPoolAsync(void** memory, size_t bytes, hipMemPool_t pool_handle,
                                  hipStream_t stream_handle) {
  ENTER();
  Pool* pool = s.pools.find(pool_handle);
  Stream* stream = bound_stream(stream_handle);
  REQUIRE(pool && stream && pool->device == stream->device, hipErrorInvalidHandle);
  REQUIRE(bytes > 0, hipErrorInvalidValue);
  if (!take_bytes(pool->device, bytes)) return exhausted(memory);
  *memory = allocate({Memory::Pooled, pool->device, bytes, pool_handle, stream->submit()});
  return hipSuccess;
}

hipError_t hipFreeAsync(void* memory, hipStream_t stream_handle) {
  ENTER();
  Region* region = allocation_at(memory, Memory::Pooled);
  Stream* stream = bound_stream(stream_handle);
  REQUIRE(region && stream && region->device == stream->device, hipErrorInvalidValue);
  s.pools.find(region->pool)->freed.emplace_back(stream->submit(), region->bytes);
  release(memory);
  return hipSuccess;
}

hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned flags) {
  ENTER();
  REQUIRE(bytes > 0, hipErrorInvalidValue);
  REQUIRE(flags == (hipHostMallocPortable | hipHostMallocMapped), hipErrorInvalidValue);
  REQUIRE(spares_captures(), hipErrorStreamCaptureUnsupported);
  if (bytes > s.settings.memory - s.pinned_bytes) return hipErrorOutOfMemory;
  s.pinned_bytes += bytes;
  *memory = allocate({Memory::Pinned, current_device, bytes});
  return hipSuccess;
}

hipError_t hipHostFree(void* memory) {
  ENTER();
  Region* region = allocation_at(memory, Memory::Pinned);
  REQUIRE(region, hipErrorInvalidValue);
  REQUIRE(spares_captures(), hipErrorStreamCaptureUnsupported);
  s.pinned_bytes -= region->bytes;
  release(memory);
  return hipSuccess;
}
