// Kernels that read raw features on the way to cuts. A thread takes a row.

constexpr int COUNTED = 4096;  // The first features are counted in shared memory, as all rows may have them.

KERNEL tally(i64 n_rows, ENTRIES, i64 absent_is_zero, const u64* salts, u64* keys, i64* n_present, i64* n_other) {
  __shared__ u32 counts[2][COUNTED];
  for (int f = threadIdx.x; f < COUNTED; f += blockDim.x) counts[0][f] = counts[1][f] = 0;
  __syncthreads();
  FOR_EACH(row, n_rows) {
    u64 key = 0;
    FOR_ENTRIES(row) {
      auto found = DESCRIBED(value(), salts[feature], absent_is_zero);
      key += at<2>(found);
      if (!at<0>(found) && !at<1>(found)) continue;
      if (feature < COUNTED)
        atomicAdd(&counts[at<1>(found)][feature], 1u);
      else
        add_to((at<0>(found) ? n_present : n_other) + feature, 1);
    }
    keys[row] = key;
  }
  __syncthreads();
  for (int f = threadIdx.x; f < COUNTED; f += blockDim.x) {
    if (counts[0][f]) add_to(n_present + f, counts[0][f]);
    if (counts[1][f]) add_to(n_other + f, counts[1][f]);
  }
}

KERNEL collect_distinct(i64 n_rows, ENTRIES, i64 limit, i64 width, u64* tables, i64* sizes, i32* table_of) {
  FOR_EACH(row, n_rows)
    FOR_ENTRIES(row) {
      // A stale read does no harm, here or below: an atomic operation decides.
      i64 table = table_of[feature];
      if (table < 0) continue;
      auto found = HASHED(value());
      u64 bits = at<0>(found);
      // Threads that have yet to see the set overflow may fill it, so the search has an end.
      for (i64 probe = 0; probe < width; ++probe) {
        u64* place = tables + table * width + ((at<1>(found) + probe) & (width - 1));
        u64 there = *place;
        if (there == 0) {
          if (*(volatile i32*)(table_of + feature) < 0) break;
          there = atomicCAS(place, 0ULL, bits);
          if (there == 0 && bits != ~0ULL && atomicAdd((u64*)sizes + table, 1ULL) >= u64(limit)) table_of[feature] = -1;
        }
        if (there == 0 || there == bits || *(volatile i32*)(table_of + feature) < 0) break;
      }
    }
}

KERNEL sample(i64 n_rows, ENTRIES, const i64* keys, const i64* ceilings, i64 highest, double* out, u64* cursors) {
  FOR_EACH(row, n_rows) {
    i64 key = keys[row];
    if (key >= highest) continue;
    FOR_ENTRIES(row) {
      if (key >= ceilings[feature] || !IS_PRESENT(value())) continue;
      u64 place = atomicAdd(cursors + feature, 1ULL);
      if (out) out[place] = value();
    }
  }
}
