// What every kernel and every translated Python function may use.

using i8 = signed char;
using u8 = unsigned char;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

#define DEVICE __device__ __forceinline__
// A kernel's parameters are pointers, i64 and double, which is how CuPy passes arrays, ints and floats.
#define KERNEL extern "C" __global__ void
#define FOR_EACH(i, n) \
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < (n); i += i64(gridDim.x) * blockDim.x)

// ---- Python's built-ins.

template <class A, class B> DEVICE auto least(A a, B b) { return b < a ? b : a; }
template <class A, class B> DEVICE auto most(A a, B b) { return b > a ? b : a; }
DEVICE double absolute(double x) { return fabs(x); }
DEVICE i64 to_bits(double x) { return __double_as_longlong(x); }
DEVICE double from_bits(i64 bits) { return __longlong_as_double(bits); }

// CuPy compiles with float32 subnormals flushed to zero, which a plain cast would follow.
DEVICE double widen(float x) {
  double wide = x;
#ifdef __CUDA_ARCH__
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
#endif
  return wide;
}
DEVICE double widen(double x) { return x; }

template <class... Parts> struct Tuple {};
template <class Head, class... Rest> struct Tuple<Head, Rest...> {
  Head head;
  Tuple<Rest...> rest;
};
DEVICE Tuple<> tuple() { return {}; }
template <class Head, class... Rest> DEVICE Tuple<Head, Rest...> tuple(Head head, Rest... rest) {
  return {head, tuple(rest...)};
}
template <int I, class... Parts> DEVICE auto at(const Tuple<Parts...>& whole) {
  if constexpr (I == 0)
    return whole.head;
  else
    return at<I - 1>(whole.rest);
}

// An array of N axes, as NumPy's: indexing takes off the first axis, and assigning a number fills it.
template <class T, int N> struct View {
  T* data;
  i64 shape[N], strides[N];

  DEVICE decltype(auto) operator[](i64 i) const {
    if constexpr (N == 1)
      return data[i * strides[0]];
    else {
      View<T, N - 1> part{data + i * strides[0]};
      for (int axis = 1; axis < N; ++axis) part.shape[axis - 1] = shape[axis], part.strides[axis - 1] = strides[axis];
      return part;
    }
  }
  DEVICE View slice(i64 first, i64 stop) const {
    View part = *this;
    part.data += first * strides[0], part.shape[0] = stop - first;
    return part;
  }
  // One place along the last axis, which keeps a length of 1.
  DEVICE View only(i64 place) const {
    View part = *this;
    part.data += place, part.shape[N - 1] = 1;
    return part;
  }
  DEVICE void operator=(double value) const {
    for (i64 i = 0; i < shape[0]; ++i) (*this)[i] = value;
  }
};
template <class T, class... Sizes> DEVICE auto view(T* data, Sizes... sizes) {
  View<T, sizeof...(Sizes)> whole{data, {i64(sizes)...}};
  i64 stride = 1;
  for (int axis = sizeof...(Sizes) - 1; axis >= 0; --axis) whole.strides[axis] = stride, stride *= whole.shape[axis];
  return whole;
}
template <int I, class T, int N> DEVICE decltype(auto) at(const View<T, N>& array) { return array[I]; }
template <class T, int N> DEVICE i64 length(const View<T, N>& array) { return array.shape[0]; }

// ---- Warps and blocks. All threads of the one or the other must make each call together.

constexpr u32 WARP = ~0u;
DEVICE int lane() { return threadIdx.x & 31; }
DEVICE int warp() { return threadIdx.x >> 5; }
DEVICE int n_warps() { return blockDim.x >> 5; }
DEVICE int lanes_before(u32 ballot) { return __popc(ballot & ((1u << lane()) - 1)); }

DEVICE i64 warp_sum(i64 value) {
  for (int step = 16; step; step >>= 1) value += __shfl_xor_sync(WARP, value, step);
  return value;
}
DEVICE i64 warp_most(i64 value) {
  for (int step = 16; step; step >>= 1) value = most(value, __shfl_xor_sync(WARP, value, step));
  return value;
}
DEVICE i64 warp_least(i64 value) { return -warp_most(-value); }
// The sum over this lane and those before it.
DEVICE i64 warp_running_sum(i64 value) {
  for (int step = 1; step < 32; step <<= 1) {
    i64 before = __shfl_up_sync(WARP, value, step);
    value += lane() >= step ? before : 0;
  }
  return value;
}

// Each warp's value, in the lanes of every warp, and 0 in the lanes left over.
DEVICE i64 by_warp(i64 value) {
  __shared__ i64 values[32];
  __syncthreads();
  if (lane() == 0) values[warp()] = value;
  __syncthreads();
  return lane() < n_warps() ? values[lane()] : 0;
}
DEVICE void add_to(i64* total, i64 value) { atomicAdd((u64*)total, u64(value)); }
DEVICE void block_add_to(i64* total, i64 value) {
  value = warp_sum(by_warp(warp_sum(value)));
  if (threadIdx.x == 0) add_to(total, value);
}
DEVICE void block_raise(i64* peak, i64 value) {
  value = warp_most(by_warp(warp_most(value)));
  if (threadIdx.x == 0) atomicMax(peak, value);
}

// For one warp: `starts[i]` becomes the sum of `size(j)` over j < i, for i up to n.
template <class Size> DEVICE void lay_end_to_end(i64 n, Size size, i64* starts) {
  i64 total = 0;
  if (lane() == 0) starts[0] = 0;
  for (i64 first = 0; first < n; first += 32) {
    i64 i = first + lane(), sum = total + warp_running_sum(i < n ? size(i) : 0);
    if (i < n) starts[i + 1] = sum;
    total = __shfl_sync(WARP, sum, 31);
  }
}
// The last i below n whose start is at most `position`.
DEVICE i64 holder_of(i64 position, const i64* starts, i64 n) {
  i64 low = 0;
  for (; n > 1; n -= n >> 1) low += starts[low + (n >> 1)] <= position ? n >> 1 : 0;
  return low;
}
