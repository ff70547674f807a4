// From values to bins. A thread takes a row.

DEVICE int bin_of(double value, const Feature& feature, const double* cuts) {
  if (value != value) return feature.n_bins;
  const double* own = cuts + feature.offset;
  int found = 0;
  for (int span = feature.n_bins; span > 1; span -= span >> 1)
    found += own[found + (span >> 1) - 1] < value ? span >> 1 : 0;
  return found;
}

// The columns, which hold absent bins so far, and `spans` start at the batch's first row.
KERNEL bin_rows(i64 n, ENTRIES, i64 absent_is_zero, const i32* feature_of, i64 n_sources, const Feature* features,
                const double* cuts, i64 n_rows, u8* bytes, u16* shorts, i64* spans, u32* entries, u64* n_entries) {
  auto is_stored = [&](double value) {
    return absent_is_zero ? value != 0 : value == value;
  };
  FOR_EACH(row, n) {
    u64 next = 0;
    if (spans) {
      FOR_ENTRIES(row) {
        int f = feature < n_sources ? feature_of[feature] : -1;
        next += f >= 0 && features[f].store == SPARSE && is_stored(value());
      }
      spans[2 * row] = next = atomicAdd(n_entries, next);
    }
    FOR_ENTRIES(row) {
      int f = feature < n_sources ? feature_of[feature] : -1;
      if (f < 0) continue;
      const Feature own = features[f];
      int found = bin_of(value(), own, cuts);
      if (own.store == BYTE)
        bytes[own.place * n_rows + row] = found;
      else if (own.store == SHORT)
        shorts[own.place * n_rows + row] = found;
      else if (found != own.absent_bin)
        entries[next++] = own.offset + found;
    }
    if (spans) spans[2 * row + 1] = next;
  }
}

// `codes` is (n_groups, n_rows, width) bytes, and `members` gives the column of each byte of a group, or -1.
KERNEL pack_rows(i64 n_rows, const u8* bytes, const i32* members, i64 n_groups, i64 width, uint2* codes) {
  FOR_EACH(row, n_rows)
    for (i64 first = 0; first < n_groups * width; first += 8) {
      u64 word = 0;
      for (int i = 0; i < 8; ++i)
        if (i64 column = members[first + i]; column >= 0) word |= u64(bytes[column * n_rows + row]) << 8 * i;
      codes[((first / width * n_rows + row) * width + first % width) / 8] = {u32(word), u32(word >> 32)};
    }
}
