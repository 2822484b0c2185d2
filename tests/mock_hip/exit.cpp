// HIP 6.3 and 6.4 keep an object for each calling thread, and crash if their exit handler finds
// that the exiting thread's has been freed. The loading thread's is never freed before then.
#include "exit.h"

#include <csignal>

#include "state.h"

namespace {

// It stands for the pointer that is left dangling.
enum class Object { None, Live, Freed, OfLoader };
thread_local Object object = Object::None;

struct Owner {
  ~Owner() { object = Object::Freed; }
};

struct Runtime {
  Runtime() { object = Object::OfLoader; }
  ~Runtime() {
    int release = mock::state().settings.version / 100000;
    if (object == Object::Freed && release >= 603 && release < 700) {
      std::signal(SIGSEGV, SIG_DFL);
      std::raise(SIGSEGV);
    }
  }
} runtime;

}  // namespace

void mock::adopt_thread() {
  if (object != Object::None) return;
  thread_local Owner owner;
  object = Object::Live;
}
