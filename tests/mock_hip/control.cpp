// The state, and the functions that tests inspect and steer it with.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "state.h"

namespace mock {

thread_local int current_device = 0;
thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

long setting(const char* variable, long fallback) {
  const char* text = std::getenv(variable);
  return text ? std::atol(text) : fallback;
}

State& state() {
  // Never destroyed: other threads may call in while the process exits.
  static State* state = new State;
  return *state;
}

hipError_t enter(const char* function) {
  State& s = state();
  s.calls[function]++;
  s.function = function;
  int code = s.fault ? s.fault : s.settings.init_error;
  if (auto injected = s.next_failures.extract(function)) code = injected.mapped();
  if (!code && s.settings.devices == 0) return hipErrorNoDevice;
  return static_cast<hipError_t>(code);
}

hipError_t violate(const char* function, const char* rule, hipError_t code) {
  auto& text = state().violations.emplace_back(std::string(function) + " requires " + rule);
  std::fprintf(stderr, "mock HIP: %s\n", text.c_str());
  return code;
}

bool is_device(int device) { return device >= 0 && device < state().settings.devices; }

bool spares_captures() {
  return !state().is_capturing || capture_mode == hipStreamCaptureModeRelaxed;
}

}  // namespace mock

using namespace mock;

size_t mock_hip_violation_count() {
  std::lock_guard guard(state().lock);
  return state().violations.size();
}

const char* mock_hip_violation(size_t index) {
  std::lock_guard guard(state().lock);
  return index < state().violations.size() ? state().violations[index].c_str() : nullptr;
}

const MockHipLaunch* mock_hip_last_launch() {
  std::lock_guard guard(state().lock);
  return state().launches.empty() ? nullptr : &state().launches.back().view;
}

size_t mock_hip_calls(const char* function) {
  std::lock_guard guard(state().lock);
  return state().calls[function];
}

size_t mock_hip_live(const char* kind) {
  State& s = state();
  std::lock_guard guard(s.lock);
  auto regions = [&](Memory memory) -> size_t {
    return std::ranges::count(s.regions, memory, [](auto& entry) { return entry.second.kind; });
  };
  const std::map<std::string, size_t> counts = {
      {"streams", s.streams.size()},
      {"events", s.events.size()},
      {"pools", s.pools.size()},
      {"allocations", regions(Memory::Plain) + regions(Memory::Pooled)},
      {"waiting frees", s.waiting_frees},
      {"pinned", regions(Memory::Pinned)},
      {"modules", s.modules.size()},
      {"graphs", s.graphs.size()},
      {"executables", s.executables.size()},
      {"edges", s.edges},
  };
  return counts.at(kind);
}

void mock_hip_fail_next(const char* function, int code) {
  std::lock_guard guard(state().lock);
  state().next_failures[function] = code;
}

void mock_hip_hold(bool is_held) {
  std::lock_guard guard(state().lock);
  state().is_held = is_held;
  if (is_held) return;
  for (auto& progress : std::exchange(state().held_streams, {})) progress->is_held = false;
  state().hold_ended.notify_all();
}

void mock_hip_hold_next_stream() {
  std::lock_guard guard(state().lock);
  state().holds_next_stream = true;
}

void mock_hip_release_first_stream() {
  std::lock_guard guard(state().lock);
  state().held_streams.at(0)->is_held = false;
  state().held_streams.pop_front();
  state().hold_ended.notify_all();
}

void mock_hip_capture(bool is_capturing) {
  std::lock_guard guard(state().lock);
  state().is_capturing = is_capturing;
}
