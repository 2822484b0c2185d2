// Takes the place of the system's header, whose `assert` would end the process. Like that one,
// it looks at NDEBUG each time that it is included.
#undef assert

#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
    ((__VA_ARGS__) ? (void)0 : ::__async_hip::trap(#__VA_ARGS__, __FILE__, __LINE__))
#endif
