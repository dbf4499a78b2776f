// Resizes three 8-bit channels that need no conversion.
#include "lines.h"

namespace soccer {
namespace {

struct Picture {
    int width;
    ptrdiff_t pixel_stride, channel_stride;
};

struct Columns {
    ptrdiff_t offset[kLargestInputSide];  // in bytes, of the left neighbour
    int16_t weight[kLargestInputSide];
};

struct Row {
    const uint8_t *top, *bottom;
    int weight;
    uint8_t* out;
    ptrdiff_t ahead;  // in bytes, to the next line's samples
};

void resize_portable(const Picture& frame, const Columns& columns, const Row& row, int begin, int end) {
    for (int x = begin; x < end; ++x) {
        const int across = columns.weight[x];
        ptrdiff_t left = columns.offset[x];
        const ptrdiff_t step = across ? frame.pixel_stride : 0;
        for (int channel = 0; channel < 3; ++channel, left += frame.channel_stride)
            row.out[3 * x + channel] = (uint8_t)nearest_byte(bilinear(
                row.top[left] << kLevelBits, row.top[left + step] << kLevelBits, row.bottom[left] << kLevelBits,
                row.bottom[left + step] << kLevelBits, across, row.weight));
    }
}

#ifdef SOCCER_AVX2
constexpr int kGroup = 8, kLoadBytes = 8;

// How many leading columns the vector code may take: it needs both neighbours in one load that stays in the row.
int vector_columns(const Picture& frame, const Columns& columns, int width) {
    const bool packed = (frame.pixel_stride == 3 || frame.pixel_stride == 4) &&
                        (frame.channel_stride == 1 || frame.channel_stride == -1);
    if (!packed) return 0;
    const ptrdiff_t row_bytes = (frame.width - 1) * frame.pixel_stride + 3;
    while (width > 0 && columns.offset[width - 1] + kLoadBytes > row_bytes) --width;
    return width / kGroup * kGroup;
}

// Spreads one neighbour of each of a lane's two loads over 16-bit slots: B, G, R, unused.
SOCCER_AVX2 __m256i channel_picker(const Picture& frame, ptrdiff_t neighbour) {
    alignas(16) int8_t picks[16];
    memset(picks, -1, sizeof picks);
    for (int load = 0; load < 2; ++load)
        for (int channel = 0; channel < 3; ++channel)
            picks[8 * load + 2 * channel] =
                (int8_t)(8 * load + neighbour + (frame.channel_stride == 1 ? channel : 2 - channel));
    return _mm256_broadcastsi128_si256(_mm_load_si128((const __m128i*)picks));
}

SOCCER_AVX2 inline __m256i load_everywhere(const uint8_t* bytes) {
    return _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i*)bytes));
}

SOCCER_AVX2 inline __m256i blend_across(const uint8_t* row, const ptrdiff_t* at, __m256i weight, __m256i left,
                                        __m256i right) {
    const __m256i low = _mm256_blend_epi32(load_everywhere(row + at[0]), load_everywhere(row + at[1]), 0x0C);
    const __m256i high = _mm256_blend_epi32(load_everywhere(row + at[2]), load_everywhere(row + at[3]), 0xC0);
    const __m256i pairs = _mm256_blend_epi32(low, high, 0xF0);
    return blend_lanes(_mm256_slli_epi16(_mm256_shuffle_epi8(pairs, left), kLevelBits),
                       _mm256_slli_epi16(_mm256_shuffle_epi8(pairs, right), kLevelBits), weight);
}

// Each lane starts with four pixels.
SOCCER_AVX2 inline void store_group(uint8_t* out, __m256i lanes) {
    const __m256i bytes = _mm256_permutevar8x32_epi32(lanes, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7));
    _mm_storeu_si128((__m128i*)out, _mm256_castsi256_si128(bytes));
    _mm_storel_epi64((__m128i*)(out + 16), _mm256_extracti128_si256(bytes, 1));
}

SOCCER_AVX2 void resize_avx2(const Picture& frame, const Columns& columns, const Row& row, int count) {
    const ptrdiff_t step = frame.pixel_stride, lowest = frame.channel_stride == 1 ? 0 : -2;
    const uint8_t *top = row.top + lowest, *bottom = row.bottom + lowest;
    uint8_t* const out = row.out;
    const ptrdiff_t ahead = row.ahead;
    const bool two_rows = row.weight != 0;
    const __m256i left = channel_picker(frame, 0), right = channel_picker(frame, step);
    const __m256i down = _mm256_set1_epi16((int16_t)row.weight), half = _mm256_set1_epi16(1 << (kLevelBits - 1));
    const __m256i per_pixel = _mm256_setr_epi64x(0x0100010001000100, 0x0302030203020302, 0x0504050405040504,
                                                 0x0706070607060706);
    const __m256i drop_unused = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
    for (int x = 0; x < count; x += kGroup) {
        __builtin_prefetch(top + ahead + columns.offset[x]);
        __builtin_prefetch(top + ahead + columns.offset[x + 4]);
        if (two_rows) __builtin_prefetch(bottom + ahead + columns.offset[x]);
        __m256i quads[2];
#pragma GCC unroll 2
        for (int quad = 0; quad < 2; ++quad) {
            const ptrdiff_t* at = columns.offset + x + 4 * quad;
            const __m256i across =
                _mm256_shuffle_epi8(load_everywhere((const uint8_t*)(columns.weight + x + 4 * quad)), per_pixel);
            __m256i level = blend_across(top, at, across, left, right);
            if (two_rows) level = blend_lanes(level, blend_across(bottom, at, across, left, right), down);
            quads[quad] = _mm256_srli_epi16(_mm256_add_epi16(level, half), kLevelBits);
        }
        const __m256i bytes = _mm256_permute4x64_epi64(_mm256_packus_epi16(quads[0], quads[1]), 0xD8);
        store_group(out + 3 * x, _mm256_shuffle_epi8(bytes, drop_unused));
    }
}

// From 1920x1080 to 640x360 nothing is blended: each pixel is one of the frame's, and a 16-byte load holds two.
SOCCER_AVX2 void pick_thirds_avx2(const Picture& frame, const Columns& columns, const Row& row, int count) {
    const ptrdiff_t apart = 3 * frame.pixel_stride, ahead = row.ahead;
    const bool reversed = frame.channel_stride < 0;
    alignas(16) int8_t picks[16];
    memset(picks, -1, sizeof picks);
    for (int byte = 0; byte < 6; ++byte)
        picks[byte] = (int8_t)(byte / 3 * apart + (reversed ? 2 - byte % 3 : byte % 3));
    const __m256i pair = _mm256_broadcastsi128_si256(_mm_load_si128((const __m128i*)picks));
    const uint8_t* const first = row.top + columns.offset[0] - (reversed ? 2 : 0);
    uint8_t* const out = row.out;
    for (int x = 0; x < count; x += kGroup) {
        // Memory is the limit, and it serves halves of two rows faster than the whole of one.
        __builtin_prefetch(first + 2 * ahead + x / 2 * apart);
        __builtin_prefetch(first + ahead + (count + x) / 2 * apart);
        const auto at = [&](int column) { return (const __m128i*)(first + (x + column) * apart); };
        const __m256i front = _mm256_shuffle_epi8(_mm256_loadu2_m128i(at(4), at(0)), pair);
        const __m256i back = _mm256_shuffle_epi8(_mm256_loadu2_m128i(at(6), at(2)), pair);
        store_group(out + 3 * x, _mm256_or_si256(front, _mm256_slli_si256(back, 6)));
    }
}
#endif

}  // namespace

void resize_bgr(const Source& source, const Canvas& canvas, [[maybe_unused]] bool vectorised) {
    const Channel &blue = source.channels[0], &green = source.channels[1];
    const uint8_t* const data = blue.data + blue.first;
    const Picture frame{source.width, blue.step, green.data + green.first - data};
    const int width = canvas.at.width;
    Columns columns;
    for (int x = 0; x < width; ++x) {
        const Tap tap = tap_at(x, frame.width, width);
        columns.offset[x] = tap.first * frame.pixel_stride;
        columns.weight[x] = (int16_t)tap.weight;
    }
    int fast_columns = 0;
#ifdef SOCCER_AVX2
    if (vectorised) fast_columns = vector_columns(frame, columns, width);
#endif
    for_each_line(source, canvas, [&](Tap tap, Tap next, uint8_t* out) {
        const uint8_t* top = data + tap.first * blue.row_stride;
        const Row row{top, tap.weight ? top + blue.row_stride : top, tap.weight, out,
                      (next.first - tap.first) * blue.row_stride};
#ifdef SOCCER_AVX2
        const bool picks = frame.width == 3 * width && !tap.weight;
        if (fast_columns) (picks ? pick_thirds_avx2 : resize_avx2)(frame, columns, row, fast_columns);
#endif
        resize_portable(frame, columns, row, fast_columns, width);
    });
}

}  // namespace soccer
