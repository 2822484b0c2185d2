// Streams and events.
#include <utility>

#include "state.h"

namespace mock {

Marker Stream::submit() {
  if (std::exchange(state().holds_next_stream, false)) {
    state().held_streams.emplace_back(end.progress)->is_held = true;
  }
  end.position = ++end.progress->submitted;
  end.queries_left = state().settings.pending_queries;
  for (auto& copy : state().host_copies) copy.end = copy.end.value_or(end);
  return end;
}

Stream* bound_stream(hipStream_t handle) {
  Stream* stream = state().streams.find(handle);
  return stream && stream->device == current_device ? stream : nullptr;
}

static hipError_t query(Marker& marker) {
  if (marker.is_reached()) return hipSuccess;
  if (state().is_held || marker.progress->is_held) return hipErrorNotReady;
  if (marker.queries_left-- > 0) return hipErrorNotReady;
  marker.progress->finished = marker.position;
  return hipSuccess;
}

}  // namespace mock

using namespace mock;

hipError_t hipDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  ENTER();
  *lowest = 1;
  *highest = -1;
  return hipSuccess;
}

hipError_t hipStreamGetPriority(hipStream_t handle, int* priority) {
  ENTER();
  Stream* stream = s.streams.find(handle);
  REQUIRE(stream, hipErrorInvalidHandle);
  *priority = stream->priority;
  return hipSuccess;
}

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  ENTER();
  REQUIRE(flags == hipStreamNonBlocking, hipErrorInvalidValue);
  REQUIRE(priority >= -1 && priority <= 1, hipErrorInvalidValue);
  *stream = s.streams.add({current_device, {std::make_shared<Progress>()}, priority});
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  ENTER();
  REQUIRE(s.streams.remove(stream), hipErrorInvalidHandle);
  return hipSuccess;
}

hipError_t hipStreamQuery(hipStream_t handle) {
  ENTER();
  Stream* stream = s.streams.find(handle);
  REQUIRE(stream, hipErrorInvalidHandle);
  REQUIRE(spares_captures(), hipErrorStreamCaptureUnsupported);
  return query(stream->end);
}

hipError_t hipStreamSynchronize(hipStream_t handle) {
  ENTER();
  Stream* stream = s.streams.find(handle);
  REQUIRE(stream, hipErrorInvalidHandle);
  REQUIRE(spares_captures(), hipErrorStreamCaptureUnsupported);
  stream->end.progress->finished = stream->end.position;
  return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t handle, hipEvent_t event, unsigned flags) {
  ENTER();
  Stream* stream = bound_stream(handle);
  REQUIRE(stream && s.events.find(event), hipErrorInvalidHandle);
  REQUIRE(flags == 0, hipErrorInvalidValue);
  stream->submit();
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  ENTER();
  REQUIRE(flags == hipEventDisableTiming || flags == hipEventDefault, hipErrorInvalidValue);
  *event = s.events.add({current_device, {}, flags == hipEventDefault});
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  ENTER();
  REQUIRE(s.events.remove(event), hipErrorInvalidHandle);
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event_handle, hipStream_t stream_handle) {
  ENTER();
  Event* event = s.events.find(event_handle);
  Stream* stream = bound_stream(stream_handle);
  REQUIRE(event && stream, hipErrorInvalidHandle);
  REQUIRE(event->device == stream->device, hipErrorInvalidHandle);
  event->recorded = stream->submit();
  event->microseconds = s.clock += s.settings.record_micros;
  return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t handle) {
  ENTER();
  Event* event = s.events.find(handle);
  REQUIRE(event, hipErrorInvalidHandle);
  REQUIRE(spares_captures(), hipErrorStreamCaptureUnsupported);
  return query(event->recorded);
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t from_handle, hipEvent_t to_handle) {
  ENTER();
  Event *from = s.events.find(from_handle), *to = s.events.find(to_handle);
  REQUIRE(from && to && from->device == to->device, hipErrorInvalidHandle);
  REQUIRE(from->is_timed && to->is_timed, hipErrorInvalidHandle);
  REQUIRE(from->recorded.progress && to->recorded.progress, hipErrorInvalidHandle);
  REQUIRE(from->recorded.is_reached() && to->recorded.is_reached(), hipErrorNotReady);
  *milliseconds = (to->microseconds - from->microseconds) / 1000.0;
  return hipSuccess;
}
