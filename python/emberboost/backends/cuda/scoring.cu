// Scoring. A thread takes a row down several trees at once, so that their loads overlap, and adds the leaves in order.
//
// Values and thresholds are compared as unsigned `Key`s of the same order, of which NaN's is the highest. Where missing
// values go left, 1 is added to both, which wraps NaN round to the lowest.

constexpr Key SIGN = Key(1) << (8 * sizeof(Key) - 1);
// `word` is (left child << feature_bits | feature) << 2 | is_set << 1 | missing_left. A set's start is its threshold.
struct alignas(2 * sizeof(Key)) Test {
  Key threshold, word;
};
extern __shared__ Key tile[];  // (n_used, TILE_ROWS), so that each row has a bank to itself.

template <class T> DEVICE Key key_of(T value) {
  Key bits = sizeof(Key) == 4 ? __float_as_uint(value) : to_bits(widen(value));
  return value != value ? ~Key(0) : bits & SIGN ? ~bits : bits | SIGN;
}

DEVICE bool is_in_set(Key key, const i64* set) {
  Key bits = key & SIGN ? key ^ SIGN : 0;
  i64 level = sizeof(Key) == 4 ? __uint_as_float(bits) : from_bits(bits);
  return set[level >> 6] >> (level & 63) & 1;
}

// `columns` says where in a row of `matrix` each used feature is. Rows too wide for a tile are read where they lie.
// Where a tile has fewer rows than the block has threads, each row has a crew, whose members add their trees in turn.
KERNEL walk(i64 n_rows, const Value* matrix, i64 width, const i32* columns, i64 n_used, const Test* tests,
            i64 feature_bits, const i64* sets, const double* values, const i64* roots, const i64* depths, i64 n_trees,
            i64 n_outputs, double* margins, i32* leaves) {
  constexpr u32 CREW = THREADS / TILE_ROWS;
  __shared__ double sums[TILE_ROWS];
  const i64 first_row = i64(blockIdx.x) * TILE_ROWS, n_here = least(i64(TILE_ROWS), n_rows - first_row);
  if (TILED) {
    // A warp reads eight features of four rows at a time: few sectors, and few writes to each bank.
    for (u32 own = threadIdx.x / 8; own < n_here; own += THREADS / 8) {
      const Value* source = matrix + (first_row + own) * width;
#pragma unroll 16
      for (u32 f = lane() % 8; f < n_used; f += 8) tile[f * TILE_ROWS + own] = key_of(source[columns[f]]);
    }
    __syncthreads();
  }
  const u32 own = threadIdx.x % TILE_ROWS, member = threadIdx.x / TILE_ROWS;
  const u32 shift = feature_bits + 2, mask = (1u << feature_bits) - 1, n_rounds = n_trees / n_outputs;
  const i64 row = first_row + own;
  for (i64 output = 0; output < n_outputs; ++output) {
    if (member == 0 && own < n_here) sums[own] = margins[row * n_outputs + output];
    for (u32 begun = 0; begun < n_rounds; begun += CREW * AT_ONCE) {
      const u32 first = begun + member * AT_ONCE, n = own < n_here && first < n_rounds ? n_rounds - first : 0;
      u32 nodes[AT_ONCE];
      double found[AT_ONCE];
      int depth = 0;
#pragma unroll
      for (u32 i = 0; i < AT_ONCE; ++i) {
        i64 tree = i < n ? (first + i) * n_outputs + output : 0;
        nodes[i] = roots[tree], depth = most(depth, i < n ? int(depths[tree]) : 0);
      }
      for (; depth > 0; --depth)
#pragma unroll
        for (u32 i = 0; i < AT_ONCE; ++i) {
          const Test test = tests[nodes[i]];
          u32 f = u32(test.word >> 2) & mask;
          Key key = TILED ? tile[f * TILE_ROWS + own] : key_of(matrix[row * width + columns[f]]);
          bool goes_right = Key(key + (test.word & 1)) > test.threshold;
          if (HAS_SETS && test.word & 2)
            goes_right = key == ~Key(0) ? !(test.word & 1) : !is_in_set(key, sets + test.threshold);
          nodes[i] = u32(test.word >> shift) + goes_right;
        }
#pragma unroll
      for (u32 i = 0; i < AT_ONCE; ++i) {
        found[i] = values[nodes[i]];
        i64 tree = (first + i) * n_outputs + output;
        if (leaves && i < n) leaves[row * n_trees + tree] = nodes[i] - roots[tree];
      }
      for (u32 turn = 0; turn < CREW; ++turn) {
        if (turn == member && n) {
          double sum = sums[own];
#pragma unroll
          for (u32 i = 0; i < AT_ONCE; ++i) sum = i < n ? sum + found[i] : sum;
          sums[own] = sum;
        }
        if (CREW > 1) __syncthreads();
      }
    }
    if (member == 0 && own < n_here) margins[row * n_outputs + output] = sums[own];
  }
}
