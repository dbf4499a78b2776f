// The layers that are slowest in PyTorch's CPU training. Maps are FP32 with channels last.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#if defined(__x86_64__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif
#define INLINE inline __attribute__((always_inline))

namespace nb = nanobind;

namespace {

using Rows = nb::ndarray<float, nb::ndim<2>, nb::device::cpu>;  // cells x channels; rows may be apart
using Table = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Sums = nb::ndarray<double, nb::shape<2, -1>, nb::c_contig, nb::device::cpu>;
using Maps = nb::ndarray<float, nb::ndim<4>, nb::c_contig, nb::device::cpu>;
using Taps = nb::ndarray<float, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

constexpr int64_t kRowsPerBlock = 256;  // Few enough that a float sum keeps its precision.

void require(bool holds) {
    if (!holds) throw nb::value_error("the arrays' shapes do not agree");
}

INLINE float sigmoid(float x) {
    const float power = std::min(std::max(x * -1.44269504f, -100.f), 100.f);
    const int32_t whole = (int32_t)(power + 127.5f);
    const float f = power - (float)(whole - 127);
    const float fraction =
        1 + f * (.69314718f + f * (.24022651f + f * (.05550411f + f * (.00961813f + f * (.00133336f + f * .00015404f)))));
    const int32_t bits = whole << 23;
    float scale;
    std::memcpy(&scale, &bits, sizeof scale);
    return 1 / (1 + fraction * scale);
}

// Calls visit(first row, end row, two rows of sums) over all rows, and adds the sums to `totals`.
template <class Visit>
void over_blocks(int64_t rows, int64_t channels, double* totals, Visit visit) {
    nb::gil_scoped_release unlocked;
#pragma omp parallel if (rows * channels > 32768)
    {
        std::vector<float> block(2 * channels);
        std::vector<double> mine(2 * channels);
#pragma omp for schedule(static) nowait
        for (int64_t first = 0; first < rows; first += kRowsPerBlock) {
            std::fill(block.begin(), block.end(), 0.f);
            visit(first, std::min(rows, first + kRowsPerBlock), block.data());
            for (int64_t i = 0; i < 2 * channels; ++i) mine[i] += block[i];
        }
#pragma omp critical
        for (int64_t i = 0; totals && i < 2 * channels; ++i) totals[i] += mine[i];
    }
}

VECTORISED void moments_block(const float* x, const float* origin, int64_t rows, int64_t n, float* sums) {
    for (; rows--; x += n)
#pragma omp simd
        for (int64_t c = 0; c < n; ++c) {
            const float offset = x[c] - origin[c];
            sums[c] += offset;
            sums[n + c] += offset * offset;
        }
}

// Sums of the offsets from the first row, and of their squares.
void moments(Table x, Sums sums) {
    const int64_t n = x.shape(1);
    require(sums.shape(1) == x.shape(1));
    over_blocks(x.shape(0), n, sums.data(), [&](int64_t first, int64_t end, float* block) {
        moments_block(x.data() + first * n, x.data(), end - first, n, block);
    });
}

// `line` is the mean, scale and shift: y = activation((x - mean) * scale + shift).
VECTORISED void activate_block(const float* x, const float* line, bool silu, int64_t rows, int64_t n, float* y) {
    for (; rows--; x += n, y += n) {
        if (silu) {
#pragma omp simd
            for (int64_t c = 0; c < n; ++c) {
                const float z = (x[c] - line[c]) * line[n + c] + line[2 * n + c];
                y[c] = z * sigmoid(z);
            }
        } else {
#pragma omp simd
            for (int64_t c = 0; c < n; ++c) y[c] = (x[c] - line[c]) * line[n + c] + line[2 * n + c];
        }
    }
}

void activate(Table x, Table line, bool silu, Table y) {
    const int64_t n = x.shape(1);
    require(line.shape(0) == 3 && line.shape(1) == x.shape(1) && y.size() == x.size());
    over_blocks(x.shape(0), n, nullptr, [&](int64_t first, int64_t end, float*) {
        activate_block(x.data() + first * n, line.data(), silu, end - first, n, y.data() + first * n);
    });
}

template <bool Silu, bool Write>
INLINE void slopes_rows(float* x, const float* terms, const float* above, int64_t above_stride, int64_t rows, int64_t n,
                        float* sums) {
    for (; rows--; x += n, above += above_stride)
#pragma omp simd
        for (int64_t c = 0; c < n; ++c) {
            const float centred = x[c] - terms[c], z = centred * terms[n + c] + terms[2 * n + c], s = sigmoid(z);
            const float slope = Silu ? above[c] * s * (1 + z * (1 - s)) : above[c];
            sums[c] += slope;
            sums[n + c] += slope * centred;
            if (Write) x[c] = (slope - terms[3 * n + c] - centred * terms[4 * n + c]) * terms[n + c];
        }
}

VECTORISED void slopes_block(float* x, const float* terms, bool silu, bool write, const float* above,
                             int64_t above_stride, int64_t rows, int64_t n, float* sums) {
    if (silu && write) slopes_rows<true, true>(x, terms, above, above_stride, rows, n, sums);
    else if (silu) slopes_rows<true, false>(x, terms, above, above_stride, rows, n, sums);
    else if (write) slopes_rows<false, true>(x, terms, above, above_stride, rows, n, sums);
    else slopes_rows<false, false>(x, terms, above, above_stride, rows, n, sums);
}

// Sums the gradient under the activation, alone and against the centred input. `terms` is the line, then what the
// batch's mean and its variance take from that gradient. With `write`, x is replaced by its own gradient.
void slopes(Table x, Table terms, bool silu, Rows above, bool write, Sums sums) {
    const int64_t n = x.shape(1), stride = above.stride(0);
    require(terms.shape(0) == 5 && terms.shape(1) == x.shape(1) && sums.shape(1) == x.shape(1) &&
            above.shape(0) == x.shape(0) && above.shape(1) == x.shape(1) && (above.stride(1) == 1 || n == 1));
    over_blocks(x.shape(0), n, sums.data(), [&](int64_t first, int64_t end, float* block) {
        slopes_block(x.data() + first * n, terms.data(), silu, write, above.data() + first * stride, stride,
                     end - first, n, block);
    });
}

template <int Width>
INLINE void correlate(const float* x, const float* above, int64_t count, int64_t n, int64_t step, int64_t& c,
                      float* tap) {
    for (; c + Width <= n; c += Width) {
        float sum[Width] = {};
        for (int64_t i = 0; i < count; ++i)
#pragma omp simd
            for (int lane = 0; lane < Width; ++lane) sum[lane] += x[i * step + c + lane] * above[i * n + c + lane];
        for (int lane = 0; lane < Width; ++lane) tap[c + lane] += sum[lane];
    }
}

VECTORISED void correlate_row(const float* x, int64_t width, const float* above, int64_t outputs, int64_t n,
                              int64_t stride, int64_t side, float* taps) {
    for (int64_t tap = 0; tap < side; ++tap, taps += n) {
        const int64_t shift = tap - side / 2, first = shift < 0 ? (stride - 1 - shift) / stride : 0;
        const int64_t count = std::min(outputs, (width - shift + stride - 1) / stride) - first;
        if (count <= 0) continue;
        const float *from = x + (first * stride + shift) * n, *against = above + first * n;
        int64_t c = 0;
        correlate<32>(from, against, count, n, stride * n, c, taps);
        correlate<8>(from, against, count, n, stride * n, c, taps);
        correlate<4>(from, against, count, n, stride * n, c, taps);
        correlate<1>(from, against, count, n, stride * n, c, taps);
    }
}

// Adds the weight gradient of a depthwise convolution, padded by half its odd kernel, to taps[row, column, channel].
void depthwise_taps(Maps x, Maps above, int64_t stride, Taps taps) {
    const int64_t images = x.shape(0), height = x.shape(1), width = x.shape(2), n = x.shape(3);
    const int64_t rows = above.shape(1), columns = above.shape(2), tall = taps.shape(0), wide = taps.shape(1);
    require(stride > 0 && above.shape(0) == x.shape(0) && above.shape(3) == x.shape(3) && taps.shape(2) == x.shape(3));
    nb::gil_scoped_release unlocked;
#pragma omp parallel
    {
        std::vector<float> mine(taps.size());
#pragma omp for schedule(static) nowait
        for (int64_t line = 0; line < images * rows; ++line)
            for (int64_t tap = 0; tap < tall; ++tap) {
                const int64_t y = line % rows * stride + tap - tall / 2;
                if (y < 0 || y >= height) continue;
                correlate_row(x.data() + (line / rows * height + y) * width * n, width,
                              above.data() + line * columns * n, columns, n, stride, wide, &mine[tap * wide * n]);
            }
#pragma omp critical
        for (size_t i = 0; i < mine.size(); ++i) taps.data()[i] += mine[i];
    }
}

}  // namespace

NB_MODULE(native_training, module) {
    // Results are written in place, so an array must never be converted to a temporary copy.
    const auto as_is = nb::arg().noconvert();
    module.def("moments", moments, as_is, as_is);
    module.def("activate", activate, as_is, as_is, as_is, as_is);
    module.def("slopes", slopes, as_is, as_is, as_is, as_is, as_is, as_is);
    module.def("depthwise_taps", depthwise_taps, as_is, as_is, as_is, as_is);
}
