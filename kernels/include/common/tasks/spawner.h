// Appends tasks to the queue that the host empties after each wave (src/task/spawn/queue.rs).
#pragma once

namespace __async_hip {

// The records follow it. Both numbers count units.
struct alignas(Unit) Queue {
    // It goes on counting past the capacity, which is how the host sees an overflow.
    unsigned long long used;
    unsigned capacity;
};

// A parameter of type `Given<T>::type` converts its argument, and takes no part in deduction.
template <class _T> struct Given { using type = _T; };

}  // namespace __async_hip

namespace async_hip {

// The first parameter of a kernel or a task that spawns. Any thread may use it, at any point.
class Spawner {
public:
    // Runs `task` with that many threads, after all of the current wave has finished.
    template <unsigned _Tag, class... _Types>
    __device__ __forceinline__ void spawn(
        void (*)(__async_hip::GpuTag<_Tag>, _Types...), unsigned long long threads,
        typename __async_hip::Given<_Types>::type... arguments) const {
        append<_Types...>(_Tag, threads, arguments...);
    }

    // The same for a task that spawns, which gets this spawner.
    template <unsigned _Tag, class... _Types>
    __device__ __forceinline__ void spawn(
        void (*)(__async_hip::GpuTag<_Tag>, Spawner, _Types...), unsigned long long threads,
        typename __async_hip::Given<_Types>::type... arguments) const {
        append<Spawner, _Types...>(_Tag, threads, *this, arguments...);
    }

    // Runs a CPU task once, after all of the current wave has finished.
    template <unsigned _Tag, class... _Types>
    __device__ __forceinline__ void spawn(
        void (*)(__async_hip::CpuTag<_Tag>, _Types...),
        typename __async_hip::Given<_Types>::type... arguments) const {
        append<_Types...>(_Tag, 1, arguments...);
    }

private:
    template <class... _Types>
    __device__ __forceinline__ void append(unsigned tag, unsigned long long threads,
                                           const _Types&... arguments) const {
        if (threads == 0) return;
        using Fields = __async_hip::Fields<0, _Types...>;
        __async_hip::Record<Fields::end> record = {};
        // The host refuses the largest count, so one that does not fit is an error too.
        record.units[0].words[0] = threads < ~0u ? unsigned(threads) : ~0u;
        record.units[0].words[1] = tag;
        Fields::write(reinterpret_cast<char*>(&record) + record.header, arguments...);

        const unsigned long long size = record.size, at = atomicAdd(&queue->used, size);
        if (at + size > queue->capacity) return;
        __async_hip::Unit* const place = reinterpret_cast<__async_hip::Unit*>(queue + 1) + at;
#pragma unroll
        for (unsigned i = 0; i < record.size; ++i) place[i] = record.units[i];
    }

    __async_hip::Queue* queue;
};

}  // namespace async_hip
