// Kernels that narrow each group of values down to one weighted quantile. An entry that is out of play has weight 0.

DEVICE void widen_span(u64* spans, i64 group, u64 key) {
  if (~key > spans[2 * group]) atomicMax(spans + 2 * group, ~key);
  if (key > spans[2 * group + 1]) atomicMax(spans + 2 * group + 1, key);
}

KERNEL enter(i64 n, const double* values, const double* shifts, const double* labels, const i64* row_weights, u64* keys,
             u32* groups, i64* weights, u64* spans) {
  FOR_EACH(row, n) {
    weights[row] = labels[row] > 0 ? row_weights[row] : 0;
    if (labels[row] > 0)
      widen_span(spans, groups[row] = labels[row] - 1, keys[row] = KEY_OF(values[row] - shifts[row]));
  }
}

KERNEL weigh(i64 n, const u64* keys, const u32* groups, const i64* weights, const u64* lows, const u64* shifts,
             i64 n_buckets, i64* sums) {
  FOR_EACH(i, n)
    if (weights[i])
      add_to(sums + groups[i] * n_buckets + ((keys[i] - lows[groups[i]]) >> shifts[groups[i]]), weights[i]);
}

KERNEL keep(i64 n, const u64* keys, const u32* groups, i64* weights, const u64* lows, const u64* shifts,
            const u64* buckets, u64* spans) {
  FOR_EACH(i, n) {
    if (!weights[i]) continue;
    if (u32 group = groups[i]; (keys[i] - lows[group]) >> shifts[group] == buckets[group])
      widen_span(spans, group, keys[i]);
    else
      weights[i] = 0;
  }
}
