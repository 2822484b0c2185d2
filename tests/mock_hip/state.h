// What the mock's files share. One lock guards all of it.
#pragma once

#include <hip/hip_runtime_api.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "mock_hip.h"

namespace mock {

long setting(const char* variable, long fallback);

struct Settings {
  int devices = setting("MOCK_HIP_DEVICES", 2);
  int version = setting("MOCK_HIP_VERSION", 60342134);
  int init_error = setting("MOCK_HIP_INIT_ERROR", 0);
  bool peer_access = setting("MOCK_HIP_PEER_ACCESS", 1);
  bool pools = setting("MOCK_HIP_POOLS", version >= 60200000);
  size_t memory = setting("MOCK_HIP_MEMORY", 1L << 30);
  int pending_queries = setting("MOCK_HIP_PENDING_QUERIES", 3);
  int record_micros = setting("MOCK_HIP_RECORD_MICROS", 1000);
};

constexpr int kMaxThreads = 1024;
constexpr int kMaxSharedBytes = 64 << 10;
constexpr int kMaxGrid[3] = {INT32_MAX, 65536, 65535};

// How far a stream has got. Its events share it, and may outlive the stream.
struct Progress {
  uint64_t submitted = 0;
  uint64_t finished = 0;
  bool is_held = false;
};

// A point in a stream, which is reached once it has been queried often enough.
struct Marker {
  std::shared_ptr<Progress> progress;
  uint64_t position = 0;
  int queries_left = 0;

  bool is_reached() const { return !progress || progress->finished >= position; }
};

struct Stream {
  int device;
  Marker end;
  int priority;

  // Notes new work, and returns the point just after it.
  Marker submit();
};

struct Event {
  int device;
  Marker recorded;
  bool is_timed;
  // What the clock showed at the last record.
  int64_t microseconds = 0;
};

struct Pool {
  int device;
  // Freed memory stays with the pool until it is trimmed.
  std::vector<std::pair<Marker, size_t>> freed;
};

enum class Memory { Plain, Pooled, Global, Pinned };

struct Region {
  Memory kind;
  int device;
  size_t bytes;
  hipMemPool_t pool = nullptr;
  Marker allocated = {};
};

// A copy to or from the host that may not have finished.
struct HostCopy {
  void* to;
  const void* from;
  size_t bytes;
  bool is_up;
  bool is_pinned;
  // Absent until the call that makes it has submitted its work.
  std::optional<Marker> end = {};
  // What the host's side held at the fault.
  std::vector<uint8_t> at_fault = {};
};

struct Function {
  int device;
  std::string name;
  uint32_t static_shared_bytes;
  uint32_t max_argument_bytes;
};

struct Module {
  const uint8_t* image;
  std::vector<uint8_t> image_copy;
  std::map<std::string, hipFunction_t> functions;
  std::map<std::string, void*> globals;
};

struct Launch {
  std::string function;
  std::vector<uint8_t> arguments;
  MockHipLaunch view;
};

// A launch, copy or fill with its own copy of its description.
struct Node {
  hipGraphNodeType type;
  hipMemcpyKind direction;
  // Checks the work against what exists now, and carries it out if `is_launch`.
  std::function<hipError_t(bool is_launch)> run;
  // The predecessors that it really waits for, and how many successors it has.
  std::vector<hipGraphNode_t> waits = {};
  int successors = 0;
};

struct Graph {
  int device;
  // Handles grow, so this is the order of creation.
  std::map<hipGraphNode_t, Node> nodes = {};
  size_t edges = 0;
  // For an executable graph, the end of its last launch.
  Marker launched = {};
  // And the device memory that it holds.
  size_t bytes = 0;
};

// Objects by handle. No handle is used twice, so a stale one is always noticed.
template <class Handle, class Object>
class Table {
 public:
  Handle add(Object object) {
    auto handle = reinterpret_cast<Handle>(next_ += 8);
    objects_.emplace(handle, std::move(object));
    return handle;
  }
  Object* find(Handle handle) {
    auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : &found->second;
  }
  bool remove(Handle handle) { return objects_.erase(handle); }
  size_t size() const { return objects_.size(); }
  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

  explicit Table(uintptr_t kind) : next_(kind << 40) {}

 private:
  uintptr_t next_;
  std::map<Handle, Object> objects_;
};

struct State {
  std::mutex lock;
  const Settings settings;

  Table<hipStream_t, Stream> streams{1};
  Table<hipEvent_t, Event> events{2};
  Table<hipMemPool_t, Pool> pools{3};
  Table<hipModule_t, Module> modules{4};
  Table<hipFunction_t, Function> functions{5};
  Table<hipGraph_t, Graph> graphs{6};
  Table<hipGraphExec_t, Graph> executables{7};
  Table<hipGraphNode_t, hipGraph_t> nodes{8};
  std::map<const void*, Region> regions;
  std::map<int, size_t> used_bytes;
  // Each device that may reach another's memory, with that other.
  std::set<std::pair<int, int>> peers;
  size_t waiting_frees = 0;
  size_t pinned_bytes = 0;
  size_t edges = 0;

  std::deque<std::string> violations;
  std::deque<Launch> launches;
  std::map<std::string, size_t> calls;
  std::map<std::string, int> next_failures;
  // A millisecond passes with each record of an event.
  int64_t clock = 0;
  int fault = 0;
  int fault_in_next_copy = 0;
  std::vector<HostCopy> host_copies;
  // The HIP function that was entered last.
  std::string_view function;
  bool is_held = false;
  bool holds_next_stream = false;
  std::deque<std::shared_ptr<Progress>> held_streams;
  std::condition_variable_any hold_ended;
  bool is_capturing = false;
};

State& state();

extern thread_local int current_device;
extern thread_local hipStreamCaptureMode capture_mode;

// Counts a call, and returns the failure that is due for it, if any.
hipError_t enter(const char* function);
hipError_t violate(const char* function, const char* rule, hipError_t code);

bool is_device(int device);
bool spares_captures();
// The stream, if it exists and belongs to this thread's device.
Stream* bound_stream(hipStream_t handle);

// These check work as a call on this thread's device would.
hipError_t check_copy(void* to, const void* from, size_t bytes, hipMemcpyKind direction);
hipError_t check_fill(void* to, size_t element_bytes, size_t count);
// Also fills in `launch`, whose `view` holds the geometry.
hipError_t check_launch(hipFunction_t function, void** extra, Launch& launch);
void note_launch(Launch launch);

bool is_pinned(const void* memory, size_t bytes);
// Keeps track of a copy until its stream has got past it. Does nothing if neither side is the host.
void note_copy(void* to, const void* from, size_t bytes);
void begin_fault(int code);

// Memory full of junk, registered as `region`.
void* allocate(Region region);
void release(void* memory);

}  // namespace mock

// Begins every HIP function, and names the state `s`.
#define ENTER()                       \
  mock::State& s = mock::state();     \
  std::lock_guard guard(s.lock);      \
  if (hipError_t due = mock::enter(__func__)) return due

#define REQUIRE(condition, code) \
  if (!(condition)) return mock::violate(__func__, #condition, code)
