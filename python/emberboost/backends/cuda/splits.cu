// Kernels that search histograms for splits. A warp takes one feature of one node, and its lanes take the bins.
// Of equal gains the first wins: lowest feature, then missing values right, then lowest bin.

#define SEARCH \
  const i64 *jobs, const Node *sides, const Tree *trees, const i64 *pool, i64 slot_size, const Feature *features

// A name is (2 * feature + missing_left) << BIN_BITS | bin.
struct Candidate {
  i64 gain_bits, name;
  Sums left;
};

DEVICE Sums warp_sum(Sums own) { return {warp_sum(own.g), warp_sum(own.h), COUNTED ? warp_sum(own.n) : 0}; }

// A feature's bins in a node. A sparse feature's absent bin holds whatever its other bins lack of the node's sums.
struct Column {
  const i64* own;
  int absent_bin = -1;
  Sums absent{};

  DEVICE Column(const i64* histogram, const Feature& feature, const Node& node)
      : own(histogram + feature.offset * N_LANES) {
    if (feature.store != SPARSE) return;
    Sums stored{};
    for (int bin = lane(); bin < feature.size; bin += 32) stored = stored + sums_at(own, bin);
    absent_bin = feature.absent_bin;
    absent = Sums{node.g, node.h, COUNTED ? node.n : 0};
    if (__ballot_sync(WARP, stored.h != 0)) absent = absent - warp_sum(stored);
  }
  DEVICE Sums operator[](int bin) const { return bin == absent_bin ? absent : sums_at(own, bin); }
  DEVICE Sums missing(const Feature& feature) const {
    return feature.size > feature.n_bins ? (*this)[feature.n_bins] : Sums{};
  }
};

// Whether this lane holds the warp's best candidate; several may, if none has a gain.
DEVICE bool is_best(const Candidate& own) {
  bool is_tied = own.gain_bits == warp_most(own.gain_bits);
  return (own.name == warp_least(is_tied ? own.name : 1LL << 62)) && is_tied;
}

// Leaves each warp's best of the numeric features from `first` to `stop` in `found`, (2 * n_jobs, warps of a grid's
// row).
KERNEL search(SEARCH, i64 first, i64 stop, const i8* signs, const bool* masks, const i64* mask_of, i64 n_features,
              Candidate* found) {
  i64 side = blockIdx.y, own_warp = blockIdx.x * n_warps() + warp(), all_warps = gridDim.x * n_warps();
  const Node node = sides[side];
  if (jobs[side] < 0 || !node.is_open) return;
  const Tree tree = trees[node.tree];
  auto terms = GAIN_TERMS(node, tree);
  Candidate best{};
  for (i64 f = first + own_warp; f < stop; f += all_warps) {
    const Feature feature = features[f];
    if (feature.is_categorical || (masks && !masks[mask_of[side] * n_features + f])) continue;
    const Column column(pool + node.slot * slot_size, feature, node);
    if (column.absent.h == node.h) continue;
    const Sums missing = column.missing(feature);
    Sums before{}, next = lane() < feature.n_bins ? column[lane()] : Sums{};
    for (int bin = lane(); bin - lane() < feature.n_bins; bin += 32) {
      const Sums own = next;
      next = bin + 32 < feature.n_bins ? column[bin + 32] : Sums{};
      Sums left =
          before + Sums{warp_running_sum(own.g), warp_running_sum(own.h), COUNTED ? warp_running_sum(own.n) : 0};
      before = {__shfl_sync(WARP, left.g, 31), __shfl_sync(WARP, left.h, 31),
                COUNTED ? __shfl_sync(WARP, left.n, 31) : 0};
      for (int missing_left = 0; own.h != 0 && missing_left <= (missing.h > 0); ++missing_left, left = left + missing) {
        Sums right = Sums{node.g, node.h, node.n} - left;
        if (least(left.h, right.h) < tree.min_h || (COUNTED && least(left.n, right.n) < tree.min_rows)) continue;
        i64 bits = to_bits(SPLIT_GAIN(tuple(left.g * tree.unit_g, left.h * tree.unit_h),
                                      tuple(right.g * tree.unit_g, right.h * tree.unit_h), at<0>(terms), at<1>(terms),
                                      signs[f]));
        i64 name = (2 * f + missing_left) << BIN_BITS | bin;
        if (bits > best.gain_bits || (bits == best.gain_bits && name < best.name)) best = {bits, name, left};
      }
    }
  }
  if (is_best(best)) found[side * all_warps + own_warp] = best;
}

// A block of one warp takes one categorical feature of one node. `found` is (2 * n_jobs, len(chosen)).
KERNEL search_sets(SEARCH, const i64* chosen, const double* cautions, const bool* masks, const i64* mask_of,
                   i64 n_features, Split* found) {
  __shared__ double keys[2][MAX_SET];
  __shared__ i64 levels[2][MAX_SET];
  i64 side = blockIdx.y, f = chosen[blockIdx.x], n_ranked = 0;
  const Node node = sides[side];
  Split& split = found[side * gridDim.x + blockIdx.x];
  if (lane() == 0) split.gain = 0, split.feature = f;
  if (jobs[side] < 0 || !node.is_open || (masks && !masks[mask_of[side] * n_features + f])) return;
  const Tree tree = trees[node.tree];
  const Feature feature = features[f];
  const i64* own = pool + node.slot * slot_size + feature.offset * N_LANES;
  auto caution = view(cautions + 4 * blockIdx.x, 4);
  for (int first = 0; first < feature.n_bins; first += 32) {
    Sums sums = first + lane() < feature.n_bins ? sums_at(own, first + lane()) : Sums{};
    auto ranked = LEVEL_KEY(sums.g, sums.h, node, tree, caution);
    double key = at<1>(ranked);
    bool may_enter = n_ranked < MAX_SET || key < keys[0][MAX_SET - 1] || -key < keys[1][MAX_SET - 1];
    u32 all = __ballot_sync(WARP, at<0>(ranked));
    for (u32 waiting = __ballot_sync(WARP, at<0>(ranked) && may_enter); waiting; waiting &= waiting - 1) {
      int source = __ffs(waiting) - 1;
      double offered = __shfl_sync(WARP, key, source);
      i64 n_before = n_ranked + __popc(all & ((1u << source) - 1));
      if (lane() < 2) OFFER(keys[lane()], levels[lane()], n_before, lane() ? -offered : offered, first + source);
    }
    n_ranked += __popc(all);
    __syncwarp();
  }
  if (lane() == 0) BEST_SET(own, feature, node, tree, N_LANES, caution, levels, n_ranked, split);
}

// A block of one warp makes one node's split of the best that the two kernels above found.
KERNEL choose(SEARCH, const Candidate* found, i64 n_found, const Split* sets, i64 n_sets, Split* out) {
  i64 side = blockIdx.x;
  const Node node = sides[side];
  Split& split = out[side];
  for (int i = lane(); i < sizeof(Split) / 8; i += 32) ((i64*)&split)[i] = 0;
  __syncwarp();
  if (jobs[side] < 0 || !node.is_open) return;
  Candidate best{};
  i64 best_set = -1;
  for (i64 i = lane(); i < n_found + n_sets; i += 32) {
    const Split* set = i < n_found ? nullptr : sets + side * n_sets + (i - n_found);
    Candidate own = set ? Candidate{to_bits(set->gain), 2 * i64(set->feature) << BIN_BITS} : found[side * n_found + i];
    if (own.gain_bits > best.gain_bits || (own.gain_bits == best.gain_bits && own.name < best.name))
      best = own, best_set = set ? set - sets : -1;
  }
  int winner = __ffs(__ballot_sync(WARP, is_best(best))) - 1;
  i64 name = __shfl_sync(WARP, best.name, winner);
  if (from_bits(__shfl_sync(WARP, best.gain_bits, winner)) <= most(trees[node.tree].min_gain, 0.0)) return;
  if (__shfl_sync(WARP, best_set, winner) >= 0) {
    if (lane() == winner) split = sets[best_set];
    return;
  }
  const Feature feature = features[name >> (BIN_BITS + 1)];
  const Column column(pool + node.slot * slot_size, feature, node);
  i64 bin = name & ((1 << BIN_BITS) - 1), following = bin + 1 + lane();
  while (following < feature.n_bins && column[following].h == 0) following += 32;
  following = warp_least(following);
  if (lane() != winner) return;
  split.gain = from_bits(best.gain_bits), split.g = best.left.g, split.h = best.left.h, split.n = best.left.n;
  split.feature = name >> (BIN_BITS + 1), split.missing_left = name >> BIN_BITS & 1, split.bin = bin;
  SETTLE(split, feature, following, column.missing(feature).h > 0);
}
