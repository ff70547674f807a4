// A thread runs the CPU's kernel on one row. All rows take the same path through the trees, so no warp diverges.

struct Scratch {
  View<i64, 2> states;
  View<double, 3> products, sums, slopes;
};

KERNEL explain(i64 n_rows, const double* columns, i64 n_used, const Step* steps, const i64* sets, const double* values,
               const Edge* edges, const i64* roots, i64 n_trees, const i64* n_points, const double* rules,
               i64 n_outputs, double* singles, double* pairs) {
  i64 states[N_LEVELS];
  double products[N_LEVELS * N_POINTS], sums[N_LEVELS * N_POINTS] = {}, slopes[N_LEVELS * N_POINTS * 3];
  Scratch scratch{view(states, N_LEVELS, 1), view(products, N_LEVELS, N_POINTS, 1), view(sums, N_LEVELS, N_POINTS, 1),
                  view(slopes, N_LEVELS, N_POINTS, 3)};
  FOR_EACH(row, n_rows) {
    EXPLAIN(view(columns, n_used, n_rows).only(row), steps, view(sets, 0), values, edges, view(roots, n_trees),
            n_points, view(rules, 2, N_POINTS + 1, N_POINTS), scratch,
            view(singles, n_outputs, n_used, n_rows).only(row),
            view(pairs, n_outputs, n_used, n_used, n_rows).only(pairs ? row : 0));
  }
}
