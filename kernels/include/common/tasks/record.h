// How a task's arguments lie in memory. src/task/record.rs is the host's side of this.
#pragma once

namespace async_hip {
class Spawner;
}

namespace __async_hip {

// The widest load that a thread can make.
struct alignas(16) Unit {
    unsigned words[4];
};

// Two words, then the arguments as a kernel would get them. The first word is the thread count.
// The second is the task's tag in a spawner's queue, and a block index in a table.
template <unsigned _Bytes> struct Record {
    enum : unsigned { header = 8, size = (header + _Bytes + sizeof(Unit) - 1) / sizeof(Unit) };
    Unit units[size];
};

template <unsigned> struct GpuTag {};
template <unsigned> struct CpuTag {};

// FNV-1a.
__host__ __device__ constexpr unsigned tag_of(const char* name) {
    unsigned hash = 2166136261u;
    while (*name) hash = (hash ^ static_cast<unsigned char>(*name++)) * 16777619u;
    return hash;
}

template <class> struct IsSpawner { enum : unsigned { value = 0 }; };
template <> struct IsSpawner<async_hip::Spawner> { enum : unsigned { value = 1 }; };

// The parameters that follow the first `_At` bytes of arguments.
template <unsigned _At, class... _Types> struct Fields {
    enum : unsigned { end = _At, spawners = 0 };

    static __device__ __forceinline__ void write(char*) {}

    template <auto _Body, class... _Read>
    static __device__ __forceinline__ void call(const char*, const _Read&... read) {
        _Body(read...);
    }
};

template <unsigned _At, class _First, class... _Others> struct Fields<_At, _First, _Others...> {
    static_assert(_At == 0 || !IsSpawner<_First>::value, "a Spawner must be the first parameter");

    enum : unsigned { offset = (_At + alignof(_First) - 1) / alignof(_First) * alignof(_First) };
    using Rest = Fields<offset + sizeof(_First), _Others...>;
    enum : unsigned { end = Rest::end, spawners = IsSpawner<_First>::value };

    static __device__ __forceinline__ void write(char* arguments, const _First& first,
                                                 const _Others&... others) {
        memcpy(arguments + offset, &first, sizeof first);
        Rest::write(arguments, others...);
    }

    template <auto _Body, class... _Read>
    static __device__ __forceinline__ void call(const char* arguments, const _Read&... read) {
        alignas(_First) char first[sizeof(_First)];
        memcpy(first, arguments + offset, sizeof first);
        Rest::template call<_Body>(arguments, read..., *reinterpret_cast<_First*>(first));
    }
};

// Only for `decltype`.
template <class _Tag, class... _Types>
__host__ __device__ Fields<0, _Types...> fields_of(void (*)(_Tag, _Types...));

}  // namespace __async_hip
