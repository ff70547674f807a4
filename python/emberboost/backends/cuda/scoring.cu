// Scoring. A thread takes a row down several trees at once, so that their loads overlap, and adds the leaves in order.
//
// Values and thresholds are compared as unsigned `Key`s of the same order, of which NaN's is the highest. Where missing
// values go left, 1 is added to both, which wraps NaN round to the lowest.

constexpr int AT_ONCE = 8;
constexpr Key SIGN = Key(1) << (8 * sizeof(Key) - 1);
// `word` is (left child << feature_bits | feature) << 2 | is_set << 1 | missing_left. A set's start is its threshold.
struct alignas(2 * sizeof(Key)) Test {
  Key threshold, word;
};
extern __shared__ Key tile[];  // (n_used, tile_rows), so that each row has a bank to itself.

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
KERNEL walk(i64 n_rows, const Value* matrix, i64 width, const i32* columns, i64 n_used, i64 tile_rows,
            const Test* tests, i64 feature_bits, const i64* sets, const double* values, const i64* roots,
            const i64* depths, i64 n_trees, i64 n_outputs, double* margins, i32* leaves) {
  const i64 first_row = blockIdx.x * tile_rows, row = first_row + threadIdx.x;
  const u32 pitch = tile_rows, shift = feature_bits + 2, mask = (1u << feature_bits) - 1;
  if (TILED) {
    // A warp reads eight features of four rows at a time: few sectors, and few writes to each bank.
    for (u32 own = warp() * 4 + lane() / 8; own < least(tile_rows, n_rows - first_row); own += n_warps() * 4) {
      const Value* source = matrix + (first_row + own) * width;
#pragma unroll 8
      for (u32 f = lane() % 8; f < n_used; f += 8) tile[f * pitch + own] = key_of(source[columns[f]]);
    }
    __syncthreads();
  }
  if (threadIdx.x >= tile_rows || row >= n_rows) return;
  for (i64 output = 0; output < n_outputs; ++output) {
    double sum = margins[row * n_outputs + output];
    for (i64 first = output; first < n_trees; first += AT_ONCE * n_outputs) {
      u32 nodes[AT_ONCE];
      int depth = 0;
#pragma unroll
      for (int i = 0; i < AT_ONCE; ++i) {
        i64 tree = first + i * n_outputs < n_trees ? first + i * n_outputs : first;
        nodes[i] = roots[tree], depth = most(depth, int(depths[tree]));
      }
      for (; depth > 0; --depth)
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
          const Test test = tests[nodes[i]];
          u32 f = u32(test.word >> 2) & mask;
          Key key = TILED ? tile[f * pitch + threadIdx.x] : key_of(matrix[row * width + columns[f]]);
          bool goes_right = Key(key + (test.word & 1)) > test.threshold;
          if (HAS_SETS && test.word & 2)
            goes_right = key == ~Key(0) ? !(test.word & 1) : !is_in_set(key, sets + test.threshold);
          nodes[i] = u32(test.word >> shift) + goes_right;
        }
#pragma unroll
      for (int i = 0; i < AT_ONCE; ++i)
        if (i64 tree = first + i * n_outputs; tree < n_trees) {
          sum += values[nodes[i]];
          if (leaves) leaves[row * n_trees + tree] = nodes[i] - roots[tree];
        }
    }
    margins[row * n_outputs + output] = sum;
  }
}
