// Kernels that sum nodes' rows into histograms.
//
// A *task* is a node's rows for one group of features. Tasks are laid end to end, each with some padding for the cost
// of flushing it, and every block takes an equal stretch. It sums in shared memory, and adds the result to the slot.
// Shared memory has atomic adds of 32 bits only, so a 64-bit sum is two words, and the adder of the low one carries.

#define FILLS_A_PROCESSOR __launch_bounds__(1024, 1)
#define WAVE                                                                                               \
  i64 n_jobs, const Node *sides, const Tree *trees, const i64 *starts, const uint2 *read, const u32 *rows, \
      const float2 *pairs, i64 n_training, i64 *pool, i64 slot_size

constexpr int PADDING = 1024, N_WORDS = 4 + COUNTED;
extern __shared__ u32 words[];

// Zero the built nodes' slots, and settle whose rows go into them: with `may_swap`, the smaller sibling's.
KERNEL prepare(i64 n_jobs, const i64* jobs, const Node* sides, const uint2* ranges, i64 may_swap, i64* starts,
               uint2* read, i32* is_swapped, i64* pool, i64 slot_size) {
  if (blockIdx.x == 0 && blockIdx.y == 0 && warp() == 0)
    lay_end_to_end(
        n_jobs,
        [&](i64 j) {
          uint2 own = ranges[jobs[2 * j]], other = may_swap && jobs[2 * j + 1] >= 0 ? ranges[jobs[2 * j + 1]] : own;
          is_swapped[j] = other.y - other.x < own.y - own.x;
          read[j] = own = is_swapped[j] ? other : own;
          return i64(own.y - own.x) + PADDING;
        },
        starts);
  longlong2* slot = (longlong2*)(pool + sides[2 * blockIdx.y].slot * slot_size);
  FOR_EACH(i, slot_size / 2) slot[i] = {0, 0};
}

// The derived node's slot holds its parent's histogram so far.
KERNEL derive(const i64* jobs, const Node* sides, const i32* is_swapped, i64* pool, i64 slot_size, i64 first,
              i64 stop) {
  i64 j = blockIdx.y;
  if (jobs[2 * j + 1] < 0) return;
  i64 *built = pool + sides[2 * j].slot * slot_size + first,
      *derived = pool + sides[2 * j + 1].slot * slot_size + first;
  bool swaps = is_swapped[j];
  FOR_EACH(i, stop - first) {
    i64 part = built[i], rest = derived[i] - part;
    derived[i] = swaps ? part : rest;
    if (swaps) built[i] = rest;
  }
}

// Calls `sum(group, histogram, row, quantised)` for the block's rows of each task, and then `flush(group, histogram)`.
// `quantised()` waits for the row's gradients, so it is called once the row's bins have been asked for too.
template <class Sum, class Flush> DEVICE void share_out(WAVE, i64 n_groups, Sum sum, Flush flush) {
  i64 total = starts[n_jobs] * n_groups;
  i64 position = total * blockIdx.x / gridDim.x, stop = total * (blockIdx.x + 1) / gridDim.x;
  for (i64 j = holder_of(position / n_groups, starts, n_jobs); position < stop;) {
    i64 size = starts[j + 1] - starts[j], group = (position - starts[j] * n_groups) / size;
    i64 origin = starts[j] * n_groups + group * size, end = least(stop, origin + size);
    u32 first = read[j].x + most(position - origin - PADDING, 0LL),
        last = read[j].x + most(end - origin - PADDING, 0LL);
    if (first < last) {
      i64* histogram = pool + sides[2 * j].slot * slot_size;
      const Tree& tree = trees[sides[2 * j].tree];
      const float2* own = pairs + tree.output * n_training;
      auto scales = tuple(tree.scale_g, tree.scale_h);
      for (u32 i = first + threadIdx.x; i < last; i += blockDim.x) {
        u32 row = rows[i];
        float2 pair = own[row];
        sum(group, histogram, row, [&] { return ROUNDED(&pair.x, 0, scales); });
      }
      __syncthreads();
      flush(group, histogram);
      __syncthreads();
    }
    position = end;
    j += end == starts[j + 1] * n_groups;
  }
}

// An entry's words are PLANE apart: g's low and high, h's low and high, and the rows.
template <int PLANE> DEVICE void add_row(u32* entry, Tuple<i64, i64> sums) {
  u64 g = at<0>(sums), h = at<1>(sums);
  u32 g_before = atomicAdd(entry, u32(g)), h_before = atomicAdd(entry + 2 * PLANE, u32(h));
  atomicAdd(entry + PLANE, u32((g + g_before) >> 32));
  atomicAdd(entry + 3 * PLANE, u32((h + h_before) >> 32));
  if (COUNTED) atomicAdd(entry + 4 * PLANE, 1u);
}

// Move one lane of an entry to the histogram's bin.
template <int PLANE> DEVICE void move_lane(u32* entry, int which, i64* histogram, i64 bin) {
  u32* low = entry + 2 * which * PLANE;
  u64 value = *low | (which < 2 ? u64(low[PLANE]) << 32 : 0);
  if (!value) return;
  *low = 0;
  if (which < 2) low[PLANE] = 0;
  if (bin >= 0) add_to(histogram + bin * N_LANES + which, value);
}

template <int N> DEVICE void fill_words(u32* target, u32 value) {
  for (int i = threadIdx.x; i < N; i += blockDim.x) target[i] = value;
  __syncthreads();
}

// Entry `bin * WIDTH + feature` lies in the feature's own bank. A thread takes a row, and at each step the lanes of a
// warp take different features, lane ^ step, so that their atomic adds never meet in a bank whatever the bins are.
KERNEL FILLS_A_PROCESSOR build_bytes(WAVE, const u8* codes, i64 n_rows, i64 n_groups, const i64* member_offsets) {
  constexpr int PLANE = 256 * WIDTH;
  const u32 turn = lane() & (WIDTH - 1);
  fill_words<N_WORDS * PLANE>(words, 0);

  auto sum = [&](i64 group, i64*, u32 row, auto quantised) {
    const u8* own = codes + (group * n_rows + row) * WIDTH;
    // Word w is the row's word w ^ turn / 4, so that every index is a constant and the words stay in registers.
    alignas(16) u32 found[WIDTH / 4];
#pragma unroll
    for (int w = 0; w < WIDTH / 4; w += WIDTH > 8 ? 4 : 2) {
      if constexpr (WIDTH > 8)
        *(uint4*)(found + w) = *(const uint4*)(own + (4 * w ^ (turn & 16)));
      else
        *(uint2*)found = *(const uint2*)own;
    }
#pragma unroll
    for (int bit = 1; bit < (WIDTH > 8 ? 4 : 2); bit <<= 1)
#pragma unroll
      for (int w = 0; w < WIDTH / 4; ++w)
        if (!(w & bit)) {
          u32 low = found[w], high = found[w | bit];
          found[w] = turn & 4 * bit ? high : low, found[w | bit] = turn & 4 * bit ? low : high;
        }
    auto sums = quantised();
#pragma unroll
    for (u32 step = 0; step < WIDTH; ++step) {
      u32 bin = __byte_perm(found[step / 4], 0, 0x4440 | ((turn ^ step) & 3));
      add_row<PLANE>(words + bin * WIDTH + (turn ^ step), sums);
    }
  };
  // Neighbouring threads fill a 32-byte sector of the histogram, and a warp covers eight features.
  auto flush = [&](i64 group, i64* histogram) {
    int feature = threadIdx.x / 4 % WIDTH;
    i64 offset = member_offsets[group * WIDTH + feature];
    for (int bin = threadIdx.x / (4 * WIDTH) * 2 + (threadIdx.x >> 1 & 1); bin < 256; bin += blockDim.x / (2 * WIDTH))
      for (int which = threadIdx.x & 1; which < N_LANES; which += 2)
        move_lane<PLANE>(words + bin * WIDTH + feature, which, histogram, offset < 0 ? -1 : offset + bin);
  };
  share_out(n_jobs, sides, trees, starts, read, rows, pairs, n_training, pool, slot_size, n_groups, sum, flush);
}

// Short and sparse features have too many bins for shared memory, which caches them instead: the first bin to ask for
// an entry keeps it. Common bins, for which rows would otherwise queue, tend to ask first.
KERNEL FILLS_A_PROCESSOR build_others(WAVE, const u16* shorts, i64 n_rows, i64 n_shorts, const i64* offsets,
                                      const i64* spans, const u32* entries) {
  constexpr u32 FREE = ~0u;
  u32* owners = words + N_WORDS * CACHED;
  fill_words<N_WORDS * CACHED>(words, 0);
  fill_words<CACHED>(owners, FREE);

  auto sum = [&](i64, i64* histogram, u32 row, auto quantised) {
    auto sums = quantised();
    auto add = [&](u32 bin) {
      u32 place = bin % CACHED, owner = owners[place];
      if (owner == FREE) owner = atomicCAS(owners + place, FREE, bin);
      if (owner == FREE || owner == bin) return add_row<CACHED>(words + place, sums);
      i64* own = histogram + i64(bin) * N_LANES;
      add_to(own, at<0>(sums)), add_to(own + 1, at<1>(sums));
      if (COUNTED) add_to(own + 2, 1);
    };
    for (i64 k = 0; k < n_shorts; ++k) add(offsets[k] + shorts[k * n_rows + row]);
    if (spans)
      for (i64 entry = spans[2 * i64(row)], stop = spans[2 * i64(row) + 1]; entry < stop; ++entry) add(entries[entry]);
  };
  auto flush = [&](i64, i64* histogram) {
    for (int place = threadIdx.x; place < CACHED; place += blockDim.x) {
      for (int which = 0; which < N_LANES; ++which) move_lane<CACHED>(words + place, which, histogram, owners[place]);
      owners[place] = FREE;
    }
  };
  share_out(n_jobs, sides, trees, starts, read, rows, pairs, n_training, pool, slot_size, 1, sum, flush);
}
