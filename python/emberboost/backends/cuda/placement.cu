// Kernels that move rows from nodes to their children.
//
// `ranges[node]` is where the node's rows lie in `rows`. A split reads one half of `rows` and fills the same range of
// the other, the left child from the front and the right from the back. Their order varies from run to run, which
// integer sums do not mind.

#define BINS const u8 *bytes, const u16 *shorts, const i64 *spans, const u32 *entries, i64 n_rows

constexpr int ROWS_A_THREAD = 8, TILE = ROWS_A_THREAD * THREADS;

DEVICE Fork load(const Fork* fork) {
  union {
    uint4 whole;
    Fork parts;
  } loaded{*(const uint4*)fork};
  return loaded.parts;
}

DEVICE int bin_at(const Fork& fork, u32 row, BINS) {
  if (!HAS_OTHERS || fork.store == BYTE) return bytes[fork.place * n_rows + row];
  if (fork.store == SHORT) return shorts[fork.place * n_rows + row];
  for (i64 entry = spans[2 * i64(row)], stop = spans[2 * i64(row) + 1]; entry < stop; ++entry)
    if (entries[entry] - fork.place < fork.n_bins + bool(fork.flags & HAS_MISSING)) return entries[entry] - fork.place;
  return fork.absent_bin;
}

DEVICE bool goes_left(const Fork& fork, int found, const u16* members) {
  if (found == fork.n_bins) return fork.flags & MISSING_LEFT;
  if (!HAS_SETS || !(fork.flags & IS_SET)) return found <= fork.bin;
  bool is_member = false;
  for (int i = 0; i < fork.bin; ++i) is_member |= members[i] == found;
  return is_member;
}

KERNEL plant(i64 n_chosen, const u32* order, const float2* pairs, i64 n_training, const Tree* trees, i64 n_trees,
             u32* rows, uint2* ranges, i64* sums) {
  for (i64 t = 0; t < n_trees; ++t) {
    const float2* own = pairs + trees[t].output * n_training;
    auto scales = tuple(trees[t].scale_g, trees[t].scale_h);
    i64 g = 0, h = 0;
    FOR_EACH(i, n_chosen) {
      u32 row = rows[t * n_chosen + i] = order[i];
      float2 pair = own[row];
      auto whole = ROUNDED(&pair.x, 0, scales);
      g += at<0>(whole), h += at<1>(whole);
    }
    block_add_to(sums + 3 * t, g);
    block_add_to(sums + 3 * t + 1, h);
    if (blockIdx.x == 0 && threadIdx.x == 0) ranges[t] = {u32(t * n_chosen), u32((t + 1) * n_chosen)};
  }
}

// One warp gives the children empty ranges at the ends of their parents', and numbers the parents' tiles.
KERNEL open_children(i64 n, const i64* parents, const Fork* forks, i64 half, uint2* ranges, i64* starts) {
  lay_end_to_end(
      n,
      [&](i64 p) {
        uint2 range = ranges[parents[p]];
        u32 first = range.x + (forks[p].flags & IS_ODD ? -half : half), stop = first + (range.y - range.x);
        ranges[forks[p].left] = {first, first}, ranges[forks[p].left + 1] = {stop, stop};
        return i64(range.y - range.x + TILE - 1) / TILE;
      },
      starts);
}

KERNEL partition(i64 n, const i64* parents, const Fork* forks, const u16* members, const i64* starts, BINS,
                 uint2* ranges, u32* rows) {
  __shared__ u32 targets[2];
  for (i64 tile = blockIdx.x; tile < starts[n]; tile += gridDim.x) {
    i64 p = holder_of(tile, starts, n);
    const Fork fork = load(forks + p);
    uint2 range = ranges[parents[p]];
    u32 first = range.x + (tile - starts[p]) * TILE, size = least(range.y - first, u32(TILE));
    u32 mine = warp() * 32 * ROWS_A_THREAD, own[ROWS_A_THREAD], lefts[ROWS_A_THREAD], n_left = 0;
    int found[ROWS_A_THREAD];
#pragma unroll
    for (int i = 0; i < ROWS_A_THREAD; ++i) own[i] = rows[first + least(mine + 32 * i + lane(), size - 1)];
#pragma unroll
    for (int i = 0; i < ROWS_A_THREAD; ++i) found[i] = bin_at(fork, own[i], bytes, shorts, spans, entries, n_rows);
#pragma unroll
    for (int i = 0; i < ROWS_A_THREAD; ++i) {
      lefts[i] = __ballot_sync(WARP, mine + 32 * i + lane() < size && goes_left(fork, found[i], members + p * MAX_SET));
      n_left += __popc(lefts[i]);
    }
    u32 running = warp_running_sum(by_warp(n_left)), all_left = __shfl_sync(WARP, running, 31);
    u32 before = __shfl_sync(WARP, running, warp()) - n_left;
    if (threadIdx.x == 0) targets[0] = atomicAdd(&ranges[fork.left].y, all_left);
    if (threadIdx.x == 32) targets[1] = atomicSub(&ranges[fork.left + 1].x, size - all_left) - (size - all_left);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ROWS_A_THREAD; ++i) {
      u32 place = mine + 32 * i + lane(), on_left = before + lanes_before(lefts[i]);
      if (place < size) rows[lefts[i] >> lane() & 1 ? targets[0] + on_left : targets[1] + place - on_left] = own[i];
      before += __popc(lefts[i]);
    }
  }
}

// Each row walks down the trees, which reads bins and margins in order, and so beats a scatter from the leaves' rows.
KERNEL add_leaves(i64 n, const u32* chosen, const Tree* trees, i64 n_trees, const Fork* forks, const u16* members,
                  const double* values, BINS, double* margins) {
  FOR_EACH(i, n)
    for (u32 t = 0, row = chosen ? chosen[i] : i; t < n_trees; ++t) {
      double* margin = margins + trees[t].output * n_rows + row;
      double before = *margin;
      i64 node = t;
      for (Fork fork; (fork = load(forks + node)).left;) {
        int found = bin_at(fork, row, bytes, shorts, spans, entries, n_rows);
        node = fork.left + !goes_left(fork, found, members + node * MAX_SET);
      }
      *margin = before + values[node];
    }
}

KERNEL choose_rows(i64 n, const u64* keys, i64 salt, const double* chances, i64 n_chances, u32* order, u64* n_chosen) {
  __shared__ u64 target;
  for (i64 first = i64(blockIdx.x) * blockDim.x; first < n; first += i64(gridDim.x) * blockDim.x) {
    i64 row = first + threadIdx.x;
    u32 drawn = __ballot_sync(WARP, row < n && IS_DRAWN(keys[row], salt, chances[n_chances > 1 ? row : 0]));
    i64 running = warp_running_sum(by_warp(__popc(drawn))), before = __shfl_sync(WARP, running, warp()) - __popc(drawn);
    if (threadIdx.x == 31) target = atomicAdd(n_chosen, u64(running));
    __syncthreads();
    if (drawn >> lane() & 1) order[target + before + lanes_before(drawn)] = row;
  }
}
