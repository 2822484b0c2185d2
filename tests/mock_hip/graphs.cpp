// Graphs of launches, copies and fills, with the real runtime's faults: a node's fifth and later
// successors can overtake it, each update keeps device memory until the graph is destroyed, and
// from 6.4 on a memset node writes the wrong bytes.
#include <cstring>
#include <set>

#include "state.h"

using namespace mock;

namespace {

// From this many successors on, a node's new ones do not wait for it.
constexpr int kQueues = 4;
constexpr size_t kBytesPerGraph = 128 << 10;
constexpr size_t kBytesPerUpdate = 6 << 10;

hipError_t take_memory(Graph& graph, size_t bytes) {
  size_t& used = state().used_bytes[graph.device];
  if (used + bytes > state().settings.memory) return hipErrorOutOfMemory;
  used += bytes;
  graph.bytes += bytes;
  return hipSuccess;
}

// Runs the newest node that is free to start, so that a skipped wait shows.
hipError_t run_nodes(Graph& graph) {
  std::map<hipGraphNode_t, size_t> unmet;
  std::multimap<hipGraphNode_t, hipGraphNode_t> waiters;
  std::set<hipGraphNode_t> ready;
  for (auto& [handle, node] : graph.nodes) {
    if (!(unmet[handle] = node.waits.size())) ready.insert(handle);
    for (auto earlier : node.waits) waiters.emplace(earlier, handle);
  }
  while (!ready.empty()) {
    auto handle = ready.extract(*ready.rbegin()).value();
    if (hipError_t error = graph.nodes.at(handle).run(true)) return error;
    for (auto [waiter, end] = waiters.equal_range(handle); waiter != end; waiter++) {
      if (--unmet[waiter->second] == 0) ready.insert(waiter->second);
    }
  }
  return hipSuccess;
}

Node refused(hipGraphNodeType type, hipError_t error) {
  return {type, hipMemcpyDefault, [=](bool) { return error; }};
}

hipError_t read_kernel(const hipKernelNodeParams& kernel, Launch& launch) {
  // Some releases want exactly one of the lists, even for a kernel without parameters.
  REQUIRE(!kernel.kernelParams != !kernel.extra, hipErrorInvalidValue);
  // The backend's only use for the first is to say that there are none.
  REQUIRE(!kernel.kernelParams || !kernel.kernelParams[0], hipErrorInvalidValue);
  dim3 grid = kernel.gridDim, block = kernel.blockDim;
  launch.view = {
      nullptr, nullptr, 0, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z},
      kernel.sharedMemBytes, current_device,
  };
  return check_launch(static_cast<hipFunction_t>(kernel.func), kernel.extra, launch);
}

Node kernel_node(const hipKernelNodeParams& kernel) {
  Launch launch;
  if (hipError_t error = read_kernel(kernel, launch)) return refused(hipGraphNodeTypeKernel, error);
  auto function = static_cast<hipFunction_t>(kernel.func);
  return {hipGraphNodeTypeKernel, hipMemcpyDefault, [=](bool is_launch) {
            REQUIRE(state().functions.find(function), hipErrorInvalidDeviceFunction);
            if (is_launch) note_launch(launch);
            return hipSuccess;
          }};
}

Node copy_node(void* to, const void* from, size_t bytes, hipMemcpyKind direction) {
  return {hipGraphNodeTypeMemcpy, direction, [=](bool is_launch) {
            hipError_t error = check_copy(to, from, bytes, direction);
            if (!error && is_launch) std::memcpy(to, from, bytes);
            return error;
          }};
}

Node fill_node(hipMemsetParams fill) {
  if (state().settings.version >= 60400000) fill.value = ~fill.value;
  return {hipGraphNodeTypeMemset, hipMemcpyDefault, [=](bool is_launch) {
            REQUIRE(fill.height == 1, hipErrorInvalidValue);
            if (hipError_t error = check_fill(fill.dst, fill.elementSize, fill.width)) return error;
            auto* to = static_cast<uint8_t*>(fill.dst);
            for (size_t index = 0; is_launch && index < fill.width; index++) {
              std::memcpy(to + index * fill.elementSize, &fill.value, fill.elementSize);
            }
            return hipSuccess;
          }};
}

hipError_t add_node(hipGraphNode_t* handle, hipGraph_t graph_handle, const hipGraphNode_t* after,
                    size_t count, Node node) {
  Graph* graph = state().graphs.find(graph_handle);
  REQUIRE(graph && graph->device == current_device, hipErrorInvalidValue);
  REQUIRE(after || count == 0, hipErrorInvalidValue);
  std::set<hipGraphNode_t> distinct(after, after + count);
  REQUIRE(distinct.size() == count, hipErrorInvalidValue);
  for (auto earlier : distinct) REQUIRE(graph->nodes.contains(earlier), hipErrorInvalidValue);
  if (hipError_t error = node.run(false)) return error;
  for (auto earlier : distinct) {
    bool is_early = graph->nodes.at(earlier).successors++ < kQueues;
    if (is_early || count > 1) node.waits.push_back(earlier);
  }
  *handle = state().nodes.add(graph_handle);
  graph->nodes.emplace(*handle, std::move(node));
  graph->edges += count;
  state().edges += count;
  return hipSuccess;
}

hipError_t update_node(hipGraphExec_t executable, hipGraphNode_t handle, Node node) {
  Graph* graph = state().executables.find(executable);
  REQUIRE(graph && graph->device == current_device, hipErrorInvalidValue);
  // A node's handle goes with the graph that it was added to.
  REQUIRE(state().nodes.find(handle) && graph->nodes.contains(handle), hipErrorInvalidValue);
  REQUIRE(graph->launched.is_reached(), hipErrorInvalidValue);
  Node& old = graph->nodes.at(handle);
  REQUIRE(node.type == old.type && node.direction == old.direction, hipErrorInvalidValue);
  if (hipError_t error = node.run(false)) return error;
  if (hipError_t error = take_memory(*graph, kBytesPerUpdate)) return error;
  old.run = std::move(node.run);
  return hipSuccess;
}

}  // namespace

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  ENTER();
  REQUIRE(flags == 0, hipErrorInvalidValue);
  *graph = s.graphs.add({current_device});
  return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t handle) {
  ENTER();
  Graph* graph = s.graphs.find(handle);
  REQUIRE(graph, hipErrorInvalidValue);
  for (auto& entry : graph->nodes) s.nodes.remove(entry.first);
  s.edges -= graph->edges;
  s.graphs.remove(handle);
  return hipSuccess;
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t count,
                                 const hipKernelNodeParams* kernel) {
  ENTER();
  return add_node(node, graph, after, count, kernel_node(*kernel));
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* after, size_t count, void* to,
                                   const void* from, size_t bytes, hipMemcpyKind direction) {
  ENTER();
  return add_node(node, graph, after, count, copy_node(to, from, bytes, direction));
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t count,
                                 const hipMemsetParams* fill) {
  ENTER();
  return add_node(node, graph, after, count, fill_node(*fill));
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t handle,
                                        unsigned long long flags) {
  ENTER();
  Graph* graph = s.graphs.find(handle);
  REQUIRE(graph && graph->device == current_device, hipErrorInvalidValue);
  REQUIRE(flags == 0 && !graph->nodes.empty(), hipErrorInvalidValue);
  Graph instance = *graph;
  if (hipError_t error = take_memory(instance, kBytesPerGraph)) return error;
  *executable = s.executables.add(std::move(instance));
  return hipSuccess;
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams* kernel) {
  ENTER();
  return update_node(executable, node, kernel_node(*kernel));
}

hipError_t hipGraphExecMemcpyNodeSetParams1D(hipGraphExec_t executable, hipGraphNode_t node,
                                             void* to, const void* from, size_t bytes,
                                             hipMemcpyKind direction) {
  ENTER();
  return update_node(executable, node, copy_node(to, from, bytes, direction));
}

hipError_t hipGraphExecMemsetNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipMemsetParams* fill) {
  ENTER();
  return update_node(executable, node, fill_node(*fill));
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t handle) {
  ENTER();
  Graph* graph = s.executables.find(executable);
  Stream* stream = bound_stream(handle);
  REQUIRE(stream, hipErrorInvalidHandle);
  REQUIRE(graph && graph->device == current_device, hipErrorInvalidValue);
  if (hipError_t error = run_nodes(*graph)) return error;
  graph->launched = stream->submit();
  return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  ENTER();
  Graph* graph = s.executables.find(executable);
  REQUIRE(graph && graph->launched.is_reached(), hipErrorInvalidValue);
  s.used_bytes[graph->device] -= graph->bytes;
  s.executables.remove(executable);
  return hipSuccess;
}
