// A wave's jobs. `sides[2 * j]` is the record of job j's built node, and the next that of its derived node, if it has
// one.

constexpr int N_LANES = 2 + COUNTED;

struct Sums {
  i64 g, h, n;
  DEVICE Sums operator+(const Sums& other) const { return {g + other.g, h + other.h, n + other.n}; }
  DEVICE Sums operator-(const Sums& other) const { return {g - other.g, h - other.h, n - other.n}; }
};

DEVICE Sums sums_at(const i64* histogram, i64 bin) {
  const i64* own = histogram + bin * N_LANES;
  if (COUNTED) return {own[0], own[1], own[2]};
  longlong2 pair = *(const longlong2*)own;
  return {pair.x, pair.y, 0};
}
