// Raw rows of `Value`s, as `Features.entries()` gives them.

#define ENTRIES const Value *values, const i32 *indices, const i64 *indptr
// Runs its body for each entry of a row, with `feature` and a lazy `value()`.
#define FOR_ENTRIES(row)                                                                      \
  for (i64 first = indptr[row], entry = first, stop = indptr[row + 1]; entry < stop; ++entry) \
    if (auto value =                                                                          \
            [&] {                                                                             \
              return widen(values[entry]);                                                    \
            };                                                                                \
        true)                                                                                 \
      if (i64 feature = indices ? indices[entry] : entry - first; true)
