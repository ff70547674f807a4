// Enough of CUDA to run kernels on one CPU core. Blocks run one after another, and a block's threads are coroutines
// that give way only at a barrier or a warp-wide call. So this checks results, and cannot show a race.

#include <csetjmp>
#include <ucontext.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>

#define __device__
#define __forceinline__ inline
#define __global__
#define __launch_bounds__(...)
#define __shared__ static

struct alignas(8) float2 {
  float x, y;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) longlong2 {
  long long x, y;
};
static struct {
  unsigned x, y;
} threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr int MOST_THREADS = 1024, STACK_BYTES = 1 << 17;
struct Barrier {
  unsigned n_alive, n_waiting, turn;
};
static struct {
  jmp_buf context;
  bool is_done;
  unsigned n_calls;
} threads[MOST_THREADS];
static Barrier block, warps[32];
static jmp_buf scheduler;
static unsigned n_made, n_events;
static std::function<void()> body;
static long long mail[2][MOST_THREADS];
alignas(16) static char shared[1 << 18];

static void give_way() {
  if (!_setjmp(threads[threadIdx.x].context)) _longjmp(scheduler, 1);
}

static void wait_at(Barrier& barrier) {
  unsigned turn = barrier.turn;
  ++barrier.n_waiting, ++n_events;
  while (barrier.turn == turn) {
    if (barrier.n_waiting == barrier.n_alive)
      barrier.n_waiting = 0, ++barrier.turn;
    else
      give_way();
  }
}

static void serve() {
  for (;;) {
    give_way();
    body();
    threads[threadIdx.x].is_done = true, --block.n_alive, ++n_events;
  }
}

// Returns false if the threads wait for each other for ever.
static bool run_block() {
  for (; n_made < blockDim.x; ++n_made) {
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&start, serve, 0);
    threadIdx.x = n_made;
    if (!_setjmp(scheduler)) setcontext(&start);
  }
  memset(shared, 0xAB, sizeof shared);
  block = {blockDim.x};
  for (auto& warp : warps) warp = {32};
  for (unsigned t = 0; t < blockDim.x; ++t) threads[t].is_done = false, threads[t].n_calls = 0;
  for (int n_idle = 0; block.n_alive;) {
    unsigned before = n_events;
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x)
      if (!threads[threadIdx.x].is_done && !_setjmp(scheduler)) _longjmp(threads[threadIdx.x].context, 1);
    if ((n_idle = before == n_events ? n_idle + 1 : 0) > 2) return false;
  }
  return true;
}

// Every lane's value.
template <class T> const long long* gathered(T value) {
  long long* box = mail[threads[threadIdx.x].n_calls++ & 1];
  memcpy(box + threadIdx.x, &value, sizeof value);
  wait_at(warps[threadIdx.x / 32]);
  return box + threadIdx.x / 32 * 32;
}

template <class To, class From> To cast_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T> constexpr char kind_of() {
  static_assert(std::is_pointer_v<T> || std::is_same_v<T, long long> || std::is_same_v<T, double>);
  return std::is_pointer_v<T> ? 'p' : std::is_same_v<T, double> ? 'f' : 'i';
}

template <class... Parameters, size_t... I>
const char* launch(void (*kernel)(Parameters...), const unsigned* sizes, const long long* given, const char* kinds,
                   std::index_sequence<I...>) {
  static const char wanted[] = {kind_of<Parameters>()..., 0};
  if (strlen(kinds) != sizeof...(I) || ((kinds[I] != wanted[I] && (kinds[I] != '0' || wanted[I] == 'f')) || ...))
    return wanted;
  body = [&] {
    kernel(cast_bits<Parameters>(given[I])...);
  };
  gridDim = {sizes[0], sizes[1]}, blockDim = {sizes[2], 1};
  for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
    for (blockIdx.x = gridDim.x; blockIdx.x--;)  // Backwards, since no kernel may count on their order.
      if (!run_block()) return "a deadlock";
  return nullptr;
}

// Returns null, or what went wrong.
template <class... Parameters>
const char* launch(void (*kernel)(Parameters...), const unsigned* sizes, const long long* given, const char* kinds) {
  return launch(kernel, sizes, given, kinds, std::index_sequence_for<Parameters...>());
}

}  // namespace emulator

static void __syncthreads() { emulator::wait_at(emulator::block); }
static void __syncwarp() { emulator::gathered(0); }
template <class T> T __shfl_sync(unsigned, T value, int lane) {
  return emulator::cast_bits<T>(emulator::gathered(value)[lane & 31]);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int step) {
  return __shfl_sync(mask, value, threadIdx.x ^ step);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, int step) {
  return __shfl_sync(mask, value, int(threadIdx.x & 31) >= step ? threadIdx.x - step : threadIdx.x);
}
static unsigned __ballot_sync(unsigned, bool vote) {
  const long long* votes = emulator::gathered<long long>(vote);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(votes[lane]) << lane;
  return bits;
}

template <class T> T atomicAdd(T* place, T value) { return std::exchange(*place, *place + value); }
template <class T> T atomicSub(T* place, T value) { return std::exchange(*place, *place - value); }
template <class T> T atomicMax(T* place, T value) { return std::exchange(*place, *place < value ? value : *place); }
template <class T> T atomicCAS(T* place, T old, T value) {
  return std::exchange(*place, *place == old ? value : *place);
}

#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define __double_as_longlong emulator::cast_bits<long long, double>
#define __longlong_as_double emulator::cast_bits<double, long long>
#define __float_as_uint emulator::cast_bits<unsigned, float>
#define __uint_as_float emulator::cast_bits<float, unsigned>
static unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned out = 0;
  for (int i = 0; i < 4; ++i) out |= (bytes >> 8 * (choice >> 4 * i & 7) & 255) << 8 * i;
  return out;
}
