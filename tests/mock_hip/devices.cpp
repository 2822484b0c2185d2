// Initialisation, error texts, device descriptions and each thread's settings.
#include <cstdio>
#include <cstring>
#include <utility>

#include "exit.h"
#include "state.h"

using namespace mock;

namespace {

struct ErrorText {
  const char* name;
  const char* description;
};

hipError_t look_up(hipError_t code, const char* ErrorText::*field, const char** text) {
  static const auto* texts = new std::map<int, ErrorText>{
      {hipErrorInvalidValue, {"hipErrorInvalidValue", "a bad argument"}},
      {hipErrorOutOfMemory, {"hipErrorOutOfMemory", "no memory left"}},
      {hipErrorNotInitialized, {"hipErrorNotInitialized", "could not start"}},
      {hipErrorInvalidDevice, {"hipErrorInvalidDevice", "a bad device"}},
      {hipErrorInvalidImage, {"hipErrorInvalidImage", "a bad code object"}},
      {hipErrorNoBinaryForGpu, {"hipErrorNoBinaryForGpu", "code for another device"}},
      {hipErrorInvalidHandle, {"hipErrorInvalidHandle", "a bad handle"}},
      {hipErrorNotFound, {"hipErrorNotFound", "no such symbol"}},
      {hipErrorIllegalAddress, {"hipErrorIllegalAddress", "a kernel used a bad address"}},
      {hipErrorAssert, {"hipErrorAssert", "a kernel's assertion failed"}},
      {hipErrorLaunchFailure, {"hipErrorLaunchFailure", "a kernel failed"}},
  };
  auto found = texts->find(code);
  if (found == texts->end()) return hipErrorInvalidValue;
  *text = found->second.*field;
  return hipSuccess;
}

std::optional<int> attribute_value(hipDeviceAttribute_t attribute) {
  switch (attribute) {
    case hipDeviceAttributeMaxThreadsPerBlock:
    case hipDeviceAttributeMaxBlockDimX:
    case hipDeviceAttributeMaxBlockDimY:
    case hipDeviceAttributeMaxBlockDimZ: return kMaxThreads;
    case hipDeviceAttributeMaxGridDimX: return kMaxGrid[0];
    case hipDeviceAttributeMaxGridDimY: return kMaxGrid[1];
    case hipDeviceAttributeMaxGridDimZ: return kMaxGrid[2];
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return kMaxSharedBytes;
    case hipDeviceAttributeWarpSize: return 64;
    case hipDeviceAttributeMultiprocessorCount: return 104;
    case hipDeviceAttributeMemoryPoolsSupported: return state().settings.pools;
    default: return std::nullopt;
  }
}

}  // namespace

hipError_t hipInit(unsigned flags) {
  adopt_thread();
  ENTER();
  REQUIRE(flags == 0, hipErrorInvalidValue);
  return hipSuccess;
}

hipError_t hipRuntimeGetVersion(int* version) {
  *version = state().settings.version;
  return hipSuccess;
}

hipError_t hipDrvGetErrorName(hipError_t code, const char** text) {
  return look_up(code, &ErrorText::name, text);
}

hipError_t hipDrvGetErrorString(hipError_t code, const char** text) {
  return look_up(code, &ErrorText::description, text);
}

hipError_t hipGetDeviceCount(int* count) {
  adopt_thread();
  ENTER();
  *count = s.settings.devices;
  return hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t* device, int index) {
  ENTER();
  REQUIRE(is_device(index), hipErrorInvalidDevice);
  *device = index;
  return hipSuccess;
}

hipError_t hipDeviceGetName(char* name, int capacity, hipDevice_t device) {
  ENTER();
  REQUIRE(is_device(device) && capacity > 0, hipErrorInvalidValue);
  std::snprintf(name, capacity, "Mock Instinct %d", device);
  return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char* address, int capacity, int device) {
  ENTER();
  REQUIRE(is_device(device) && capacity > 12, hipErrorInvalidValue);
  std::snprintf(address, capacity, "0000:%02x:00.0", 0xc1 + device);
  return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  ENTER();
  REQUIRE(is_device(device), hipErrorInvalidDevice);
  *bytes = s.settings.memory;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  ENTER();
  REQUIRE(is_device(device), hipErrorInvalidDevice);
  auto known = attribute_value(attribute);
  REQUIRE(known.has_value(), hipErrorInvalidValue);
  *value = *known;
  return hipSuccess;
}

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int device) {
  ENTER();
  REQUIRE(is_device(device), hipErrorInvalidDevice);
  // Junk everywhere else shows up a read at the wrong offset.
  std::memset(static_cast<void*>(properties), '?', sizeof *properties);
  std::strcpy(properties->gcnArchName, "gfx90a:sramecc+:xnack-");
  return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int* can, int device, int peer) {
  ENTER();
  REQUIRE(is_device(device) && is_device(peer), hipErrorInvalidDevice);
  *can = device != peer && s.settings.peer_access;
  return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
  adopt_thread();
  ENTER();
  *device = current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  adopt_thread();
  ENTER();
  REQUIRE(is_device(device), hipErrorInvalidDevice);
  current_device = device;
  return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  adopt_thread();
  ENTER();
  REQUIRE(static_cast<unsigned>(*mode) <= hipStreamCaptureModeRelaxed, hipErrorInvalidValue);
  std::swap(*mode, capture_mode);
  return hipSuccess;
}
