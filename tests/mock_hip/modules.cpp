// Code objects and launches.
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <span>

#include "state.h"

using namespace mock;

namespace {

constexpr uint32_t kMachineMask = 0xff;
constexpr uint32_t kMachineGfx90a = 0x3f;
constexpr int kFullestBlock = 768;
constexpr int kFullestGrid = 208;

// The start of what a kernel's `.kd` symbol points to.
struct KernelDescriptor {
  uint32_t static_shared_bytes;
  uint32_t private_bytes;
  // Includes the arguments that the runtime adds.
  uint32_t argument_bytes;
};

template <class T>
std::span<const T> array_at(const uint8_t* image, size_t offset, size_t count) {
  return {reinterpret_cast<const T*>(image + offset), count};
}

// `contents` is null for a variable that starts as zeros.
void add_symbol(Module& module, std::string name, const uint8_t* contents, size_t bytes) {
  if (name.ends_with(".kd")) {
    name.resize(name.size() - 3);
    KernelDescriptor kernel;
    std::memcpy(&kernel, contents, sizeof kernel);
    module.functions[name] = state().functions.add(
        {current_device, name, kernel.static_shared_bytes, kernel.argument_bytes});
  } else {
    void* memory = module.globals[name] = allocate({Memory::Global, current_device, bytes});
    contents ? std::memcpy(memory, contents, bytes) : std::memset(memory, 0, bytes);
  }
}

Module read_module(const uint8_t* image, const Elf64_Ehdr& header) {
  auto sections = array_at<Elf64_Shdr>(image, header.e_shoff, header.e_shnum);
  Module module{image, {image, image + header.e_shoff + sections.size_bytes()}, {}, {}};
  for (auto& table : sections) {
    if (table.sh_type != SHT_DYNSYM) continue;
    auto* names = reinterpret_cast<const char*>(image + sections[table.sh_link].sh_offset);
    size_t count = table.sh_size / sizeof(Elf64_Sym);
    for (auto& symbol : array_at<Elf64_Sym>(image, table.sh_offset, count)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT) continue;
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= sections.size()) continue;
      auto& section = sections[symbol.st_shndx];
      const uint8_t* contents = section.sh_type == SHT_NOBITS
                                    ? nullptr
                                    : image + section.sh_offset + symbol.st_value - section.sh_addr;
      add_symbol(module, names + symbol.st_name, contents, symbol.st_size);
    }
  }
  return module;
}

// HIP may read an image for as long as its module is loaded.
bool image_is_intact(const Module& module) {
  return std::equal(module.image_copy.begin(), module.image_copy.end(), module.image);
}

}  // namespace

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  ENTER();
  REQUIRE(reinterpret_cast<uintptr_t>(image) % alignof(Elf64_Ehdr) == 0, hipErrorInvalidValue);
  REQUIRE(std::memcmp(image, ELFMAG, SELFMAG) == 0, hipErrorInvalidImage);
  auto& header = *static_cast<const Elf64_Ehdr*>(image);
  REQUIRE(header.e_machine == EM_AMDGPU && header.e_type == ET_DYN, hipErrorInvalidImage);
  REQUIRE((header.e_flags & kMachineMask) == kMachineGfx90a, hipErrorNoBinaryForGpu);
  *module = s.modules.add(read_module(static_cast<const uint8_t*>(image), header));
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t handle) {
  ENTER();
  Module* module = s.modules.find(handle);
  REQUIRE(module, hipErrorInvalidHandle);
  REQUIRE(image_is_intact(*module), hipErrorInvalidImage);
  for (auto& [name, function] : module->functions) s.functions.remove(function);
  for (auto& [name, memory] : module->globals) release(memory);
  s.modules.remove(handle);
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t handle, const char* name) {
  ENTER();
  Module* module = s.modules.find(handle);
  REQUIRE(module, hipErrorInvalidHandle);
  if (!module->functions.contains(name)) return hipErrorNotFound;
  *function = module->functions[name];
  return hipSuccess;
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* memory, size_t* bytes, hipModule_t handle,
                              const char* name) {
  ENTER();
  Module* module = s.modules.find(handle);
  REQUIRE(module, hipErrorInvalidHandle);
  if (!module->globals.contains(name)) return hipErrorNotFound;
  *memory = module->globals[name];
  *bytes = s.regions.at(*memory).bytes;
  return hipSuccess;
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute, hipFunction_t handle) {
  ENTER();
  Function* function = s.functions.find(handle);
  REQUIRE(function && function->device == current_device, hipErrorInvalidHandle);
  bool wants_threads = attribute == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  REQUIRE(wants_threads || attribute == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, hipErrorInvalidValue);
  *value = wants_threads ? kMaxThreads : function->static_shared_bytes;
  return hipSuccess;
}

hipError_t hipModuleOccupancyMaxPotentialBlockSize(int* grid, int* block, hipFunction_t handle,
                                                   size_t shared_bytes, int block_limit) {
  ENTER();
  Function* function = s.functions.find(handle);
  REQUIRE(function && function->device == current_device, hipErrorInvalidHandle);
  REQUIRE(shared_bytes <= kMaxSharedBytes && block_limit >= 0, hipErrorInvalidValue);
  *block = block_limit == 0 ? kFullestBlock : std::min(kFullestBlock, block_limit);
  *grid = kFullestGrid;
  return hipSuccess;
}

hipError_t mock::check_launch(hipFunction_t handle, void** extra, Launch& launch) {
  Function* function = state().functions.find(handle);
  REQUIRE(function, hipErrorInvalidHandle);
  REQUIRE(function->device == current_device, hipErrorInvalidDevice);
  launch.function = function->name;

  const MockHipLaunch& view = launch.view;
  for (int axis = 0; axis < 3; axis++) {
    uint64_t blocks = view.grid[axis], threads = view.block[axis];
    REQUIRE(blocks > 0 && blocks <= uint64_t(kMaxGrid[axis]), hipErrorInvalidConfiguration);
    REQUIRE(threads > 0 && threads <= kMaxThreads, hipErrorInvalidConfiguration);
    REQUIRE(blocks * threads <= UINT32_MAX, hipErrorInvalidConfiguration);
  }
  REQUIRE(view.block[0] * view.block[1] * view.block[2] <= kMaxThreads,
          hipErrorInvalidConfiguration);
  REQUIRE(view.shared_bytes <= kMaxSharedBytes - function->static_shared_bytes,
          hipErrorInvalidValue);

  if (extra) {
    REQUIRE(extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER, hipErrorInvalidValue);
    REQUIRE(extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE, hipErrorInvalidValue);
    REQUIRE(extra[4] == HIP_LAUNCH_PARAM_END, hipErrorInvalidValue);
    auto* start = static_cast<const uint8_t*>(extra[1]);
    size_t bytes = *static_cast<const size_t*>(extra[3]);
    REQUIRE(bytes > 0 && bytes <= function->max_argument_bytes, hipErrorInvalidValue);
    launch.arguments.assign(start, start + bytes);
  }
  return hipSuccess;
}

void mock::note_launch(Launch launch) {
  Launch& kept = state().launches.emplace_back(std::move(launch));
  kept.view.function = kept.function.c_str();
  kept.view.arguments = kept.arguments.data();
  kept.view.argument_bytes = kept.arguments.size();
}

static void wait_while_held() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    std::lock_guard guard(state().lock);
    if (!state().is_held) return;
  }
}

hipError_t hipModuleLaunchKernel(hipFunction_t function_handle, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream_handle,
                                 void** parameters, void** extra) {
  if (setting("HIP_LAUNCH_BLOCKING", 0) || setting("AMD_SERIALIZE_KERNEL", 0)) wait_while_held();
  ENTER();
  Stream* stream = s.streams.find(stream_handle);
  REQUIRE(stream, hipErrorInvalidHandle);
  REQUIRE(stream->device == current_device, hipErrorInvalidDevice);
  REQUIRE(!parameters, hipErrorInvalidValue);

  Launch launch;
  launch.view = {
      nullptr,      nullptr,        0, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
      shared_bytes, current_device,
  };
  if (hipError_t error = check_launch(function_handle, extra, launch)) return error;
  note_launch(std::move(launch));
  stream->submit();
  return hipSuccess;
}
