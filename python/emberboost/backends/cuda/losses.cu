// Kernels over rows. One that needs a Python function is compiled once for each.

#ifdef SLOPES
KERNEL gradients(i64 n, const double* y, const double* upper, const double* weights, const double* margins, double a,
                 double factor_g, double factor_h, float* pairs, i64* peaks) {
  auto own = tuple(0LL, 0LL);
  FOR_EACH(row, n) {
    auto slopes = SLOPES(y[row], upper[row], margins[row], a);
    double weight = weights ? weights[row] : 1.0;
    own = STORE(pairs, row, at<0>(slopes) * weight, at<1>(slopes) * weight, tuple(factor_g, factor_h), own);
  }
  block_raise(peaks, at<0>(own));
  block_raise(peaks + 1, at<1>(own));
}

#elif defined(LOSS)
KERNEL losses(i64 n, const double* y, const double* upper, const double* margins, double a, double* out) {
  FOR_EACH(row, n) out[row] = LOSS(y[row], upper[row], margins[row], a);
}

#elif defined(FUNCTION)
KERNEL apply(i64 n, const double* values, double* out) {
  FOR_EACH(i, n) out[i] = FUNCTION(values[i]);
}

#else
KERNEL widened(i64 n, const float* values, double* out) {
  FOR_EACH(i, n) out[i] = widen(values[i]);
}

KERNEL softmax(i64 n, const double* margins, i64 n_outputs, i64 n_rows, double* out) {
  FOR_EACH(row, n) {
    double top = margins[row], total = 0.0;
    for (i64 k = 1; k < n_outputs; ++k) top = most(top, margins[k * n_rows + row]);
    for (i64 k = 0; k < n_outputs; ++k) total += EXP(margins[k * n_rows + row] - top);
    for (i64 k = 0; k < n_outputs; ++k) out[k * n_rows + row] = EXP(margins[k * n_rows + row] - top) / total;
  }
}

KERNEL class_log_losses(i64 n, const double* y, const double* probabilities, i64 n_rows, double* out) {
  FOR_EACH(row, n) out[row] = -LOG(probabilities[i64(y[row]) * n_rows + row]);
}

KERNEL peak(i64 n, const double* values, i64* out) {
  i64 bits = 0;
  FOR_EACH(i, n) bits = most(bits, to_bits(values[i]) & ~0ULL >> 1);
  block_raise(out, bits);
}

KERNEL scaled_sum(i64 n, const double* values, double scale, i64* out) {
  i64 total = 0;
  FOR_EACH(i, n) total += i64(rint(values[i] * scale));
  block_add_to(out, total);
}

KERNEL scaled_magnitudes(i64 n, const float2* pairs, i64 n_outputs, const float2* scales, i64* out) {
  for (i64 k = 0; k < n_outputs; ++k) {
    i64 g = 0, h = 0;
    FOR_EACH(row, n) {
      float2 pair = pairs[k * n + row];
      g += i32(fabsf(pair.x) * scales[k].x), h += i32(pair.y * scales[k].y);
    }
    block_add_to(out + 2 * k, g);
    block_add_to(out + 2 * k + 1, h);
  }
}

KERNEL count_faint(i64 n, const float2* pairs, i64 n_outputs, const float2* limits, i64* out) {
  for (i64 k = 0; k < n_outputs; ++k) {
    i64 count = 0;
    FOR_EACH(row, n) {
      float2 pair = pairs[k * n + row];
      count += IS_FAINT(pair.x, limits[k].x) | IS_FAINT(pair.y, limits[k].y);
    }
    block_add_to(out + k, count);
  }
}
#endif
