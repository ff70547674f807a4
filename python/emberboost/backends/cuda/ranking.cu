// A thread runs the CPU's kernel on one query group.

#define GROUPS const i64 *starts, const double *labels, const double *scores, u32 *orders

// `scratch` has 8 rows for each group, as long as the group and its padding.
KERNEL lambdas(i64 n_groups, GROUPS, const double* ideals, const double* discounts, i64 kind, i64 truncation,
               double* scratch, double* gradients, double* hessians) {
  FOR_EACH(q, n_groups) {
    i64 n = starts[n_groups];
    auto own = view(scratch + 8 * (starts[q] + PADDING * q), 8, starts[q + 1] - starts[q] + PADDING);
    LAMBDAS(view(starts + q, 2), view(labels, n), view(scores, n), view(orders, n), view(ideals + q, 1),
            view(discounts, n), kind, truncation, own, view(gradients, n), view(hessians, n));
  }
}

KERNEL group_scores(i64 n_groups, GROUPS, const double* discounts, i64 kind, i64 k, double* out) {
  FOR_EACH(q, n_groups) {
    i64 n = starts[n_groups];
    GROUP_SCORES(view(starts + q, 2), view(labels, n), view(scores, n), view(orders, n), view(discounts, n), kind, k,
                 view(out + q, 1));
  }
}
