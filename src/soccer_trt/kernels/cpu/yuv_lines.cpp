// Resizes Y'CbCr, then converts it, a line at a time: only the input's pixels are ever converted.
#include <array>
#include <cstdlib>

#include "lines.h"

namespace soccer {
namespace {

constexpr int kGroup = 16;

// Filled to a whole number of groups with the last column.
struct Columns {
    int count;
    alignas(32) int16_t left[kLargestInputSide], weight[kLargestInputSide];

    int neighbour(int x, int side) const { return left[x] + (side && weight[x]); }
};

// The levels of the two rows that a line blends, for each channel.
struct Line {
    const int16_t *top[3], *bottom[3];
    int weight;
};

template <Packing kPacking>
void narrow_portable(const Source& source, const Channel channel, const Columns& columns, const uint8_t* row,
                     int16_t* __restrict levels) {
    const int depth = source.depth;
    const auto level = [&](int column) {
        return level_at(kPacking, depth, row, spot_of(kPacking, depth, channel, column));
    };
    for (int x = 0; x < columns.count; ++x) {
        const int left = columns.left[x], weight = columns.weight[x];
        levels[x] = (int16_t)(weight ? blend(level(left), level(left + 1), weight) : level(left));
    }
}

void convert_portable(const Conversion gains, const Line line, int count, uint8_t* __restrict out) {
    for (int x = 0; x < count; ++x) {
        const auto level = [&](int index) { return blend(line.top[index][x], line.bottom[index][x], line.weight); };
        const Colour colour = to_bgr(gains, level(0), level(1), level(2));
        for (int index = 0; index < 3; ++index) out[3 * x + index] = (uint8_t)colour.channel[index];
    }
}

#ifdef SOCCER_AVX2
constexpr int kLane = 8, kWindowBytes = 16, kMostWindows = 15;

// Gathers by shuffling, which serves every format. A lane's 8 columns lie within a few 16-byte windows from its
// `start`, and `bytes` says where. Words take one shuffle for the left neighbours and one for the right; bytes share
// one, with the left neighbour on top.
struct Gather {
    alignas(32) uint8_t bytes[2][kLargestInputSide][2];
    alignas(32) uint16_t lift[2][kLargestInputSide];  // as a factor
    long long start[kLargestInputSide / kLane];
    int windows;  // 0 if the samples lie too far apart, or the row is too short
    bool blends;
};

void plan(const Source& source, const Channel& channel, const Columns& columns, Gather& gather) {
    const int size = sample_bytes(source.packing), lanes = (columns.count + kGroup - 1) / kGroup * 2;
    const auto spot = [&](int x, int side) {
        return spot_of(source.packing, source.depth, channel, columns.neighbour(x, side));
    };
    long long widest = 0;
    for (int lane = 0; lane < lanes; ++lane) {
        const long long first = spot(lane * kLane, 0).offset, last = spot(lane * kLane + kLane - 1, 1).offset;
        gather.start[lane] = std::min(first, last);
        widest = std::max(widest, std::abs(last - first) + size);
    }
    const long long windows = (widest + kWindowBytes - 1) / kWindowBytes;
    const Span row = row_span(source, channel);
    const long long last_start = row.end - windows * kWindowBytes;
    gather.windows = windows <= kMostWindows && last_start >= row.begin ? (int)windows : 0;
    if (!gather.windows) return;
    gather.blends = false;
    for (int x = 0; x < columns.count; ++x)
        gather.blends |= columns.neighbour(x, 0) >> channel.shift_x != columns.neighbour(x, 1) >> channel.shift_x;
    for (int lane = 0; lane < lanes; ++lane) gather.start[lane] = std::min(gather.start[lane], last_start);
    for (int x = 0; x < lanes * kLane; ++x)
        for (int side = 0; side < 2; ++side) {
            const Spot at = spot(x, side);
            const uint8_t byte = (uint8_t)(at.offset - gather.start[x / kLane]);
            if (size == 1) {
                gather.bytes[0][x][1 - side] = byte;
            } else {
                gather.bytes[side][x][0] = byte, gather.bytes[side][x][1] = (uint8_t)(byte + 1);
                gather.lift[side][x] = (uint16_t)(1 << at.lift);
            }
        }
}

SOCCER_AVX2 inline __m256i load(const void* from) { return _mm256_loadu_si256((const __m256i*)from); }

SOCCER_AVX2 inline __m256i splat(int value) { return _mm256_set1_epi16((int16_t)value); }

// `kWindows` is 0 for a count known only at run time.
template <int kWindows, bool kBlends, bool kWords>
SOCCER_AVX2 void narrow_avx2(const Gather& gather, const Columns& columns, int depth, const uint8_t* row,
                             const uint8_t* next_row, int16_t* levels) {
    constexpr int kShuffles = kBlends && kWords ? 2 : 1;
    const int windows = kWindows ? kWindows : gather.windows, count = columns.count;
    // Saturation sets the top bit of any index outside the window, for which a shuffle gives 0.
    const __m256i outside = _mm256_set1_epi8(0x80 - kWindowBytes), one_window = _mm256_set1_epi8(kWindowBytes);
    const __m256i sample_bits = splat(top_bits(depth));
    const long long* start = gather.start;
    for (int x = 0; x < count; x += kGroup, start += 2) {
        const __m128i *low = (const __m128i*)(row + start[0]), *high = (const __m128i*)(row + start[1]);
        __builtin_prefetch(next_row + start[0]);
        if (windows > 2) __builtin_prefetch(next_row + start[1]);
        __m256i bytes[2], found[2] = {};
        for (int side = 0; side < kShuffles; ++side) bytes[side] = load(gather.bytes[side][x]);
#pragma GCC unroll 4
        for (int window = 0; window < windows; ++window) {
            const __m256i loaded = _mm256_loadu2_m128i(high + window, low + window);
            for (int side = 0; side < kShuffles; ++side) {
                const __m256i picked = _mm256_shuffle_epi8(loaded, _mm256_adds_epu8(bytes[side], outside));
                found[side] = _mm256_or_si256(found[side], picked);
                bytes[side] = _mm256_sub_epi8(bytes[side], one_window);
            }
        }
        if (!kWords) found[1] = _mm256_slli_epi16(found[0], 8);
        for (int side = 0; side <= kBlends; ++side) {
            if (kWords) found[side] = _mm256_mullo_epi16(found[side], load(gather.lift[side] + x));
            found[side] = _mm256_srli_epi16(_mm256_and_si256(found[side], sample_bits), 8 - kLevelBits);
        }
        _mm256_store_si256((__m256i*)(levels + x),
                           kBlends ? blend_lanes(found[0], found[1], load(columns.weight + x)) : found[0]);
    }
}

using Narrow = decltype(&narrow_avx2<0, false, false>);

template <bool kBlends, bool kWords>
Narrow unrolled(int windows) {
    constexpr Narrow choices[] = {narrow_avx2<0, kBlends, kWords>, narrow_avx2<1, kBlends, kWords>,
                                  narrow_avx2<2, kBlends, kWords>, narrow_avx2<3, kBlends, kWords>,
                                  narrow_avx2<4, kBlends, kWords>};
    return choices[windows < 5 ? windows : 0];
}

Narrow narrower(const Gather& gather, bool words) {
    if (!gather.windows) return nullptr;
    if (gather.blends) return (words ? unrolled<true, true> : unrolled<true, false>)(gather.windows);
    return (words ? unrolled<false, true> : unrolled<false, false>)(gather.windows);
}

SOCCER_AVX2 inline __m256i in_both_lanes(__m128i lane) { return _mm256_broadcastsi128_si256(lane); }

// `to_bgr`, on at least one group. The last group overlaps the one before.
template <bool kTwoRows>
SOCCER_AVX2 void convert_avx2(const Conversion& gains, const Line line, int count, uint8_t* out) {
    const __m256i black = splat(gains.black), luma = splat(gains.luma), blue_cb = splat(gains.blue_cb);
    const __m256i green_cb = splat(gains.green_cb), green_cr = splat(gains.green_cr), red_cr = splat(gains.red_cr);
    const __m256i neutral = splat(kNeutralChroma), half = splat(1 << (kProductBits - 1)), down = splat(line.weight);
    // A lane's 24 bytes, from its 8 blues and 8 greens in one register and its 8 reds in another.
    const __m256i head_bg = in_both_lanes(_mm_setr_epi8(0, 8, -1, 1, 9, -1, 2, 10, -1, 3, 11, -1, 4, 12, -1, 5));
    const __m256i head_r = in_both_lanes(_mm_setr_epi8(-1, -1, 0, -1, -1, 1, -1, -1, 2, -1, -1, 3, -1, -1, 4, -1));
    const __m256i tail_bg = in_both_lanes(_mm_setr_epi8(13, -1, 6, 14, -1, 7, 15, -1, 0, 0, 0, 0, 0, 0, 0, 0));
    const __m256i tail_r = in_both_lanes(_mm_setr_epi8(-1, 5, -1, -1, 6, -1, -1, 7, 0, 0, 0, 0, 0, 0, 0, 0));
    for (int done = 0; done < count; done += kGroup) {
        const int x = std::min(done, count - kGroup);
        __m256i levels[3];
#pragma GCC unroll 3
        for (int index = 0; index < 3; ++index) {
            levels[index] = load(line.top[index] + x);
            if (kTwoRows) levels[index] = blend_lanes(levels[index], load(line.bottom[index] + x), down);
        }
        const __m256i grey = _mm256_add_epi16(_mm256_mulhrs_epi16(_mm256_sub_epi16(levels[0], black), luma), half);
        const __m256i cb = _mm256_sub_epi16(levels[1], neutral), cr = _mm256_sub_epi16(levels[2], neutral);
        const __m256i tint = _mm256_add_epi16(_mm256_mulhrs_epi16(cb, green_cb), _mm256_mulhrs_epi16(cr, green_cr));
        const __m256i blue = _mm256_srai_epi16(_mm256_add_epi16(grey, _mm256_mulhrs_epi16(cb, blue_cb)), kProductBits);
        const __m256i green = _mm256_srai_epi16(_mm256_add_epi16(grey, tint), kProductBits);
        const __m256i red = _mm256_srai_epi16(_mm256_add_epi16(grey, _mm256_mulhrs_epi16(cr, red_cr)), kProductBits);
        const __m256i bg = _mm256_packus_epi16(blue, green), r = _mm256_packus_epi16(red, red);
        const __m256i head = _mm256_or_si256(_mm256_shuffle_epi8(bg, head_bg), _mm256_shuffle_epi8(r, head_r));
        const __m256i tail = _mm256_or_si256(_mm256_shuffle_epi8(bg, tail_bg), _mm256_shuffle_epi8(r, tail_r));
        uint8_t* pixels = out + 3 * x;
        _mm_storeu_si128((__m128i*)pixels, _mm256_castsi256_si128(head));
        _mm_storel_epi64((__m128i*)(pixels + 16), _mm256_castsi256_si128(tail));
        _mm_storeu_si128((__m128i*)(pixels + 24), _mm256_extracti128_si256(head, 1));
        _mm_storel_epi64((__m128i*)(pixels + 40), _mm256_extracti128_si256(tail, 1));
    }
}
#endif

// One channel's rows at the picture's width. The last two are kept, since neighbouring lines share rows.
class NarrowedRows {
public:
    NarrowedRows(const Source& source, int index, const Columns& columns, [[maybe_unused]] bool vectorised)
        : source_(source), channel_(source.channels[index]), columns_(columns) {
#ifdef SOCCER_AVX2
        if (!vectorised) return;
        plan(source, channel_, columns, gather_);
        narrow_ = narrower(gather_, source.packing != kBytes);
#endif
    }

    const int16_t* at(int luma_row, [[maybe_unused]] int next_luma_row) {
        const int row = row_of(channel_, luma_row);
        int16_t* levels = levels_[row & 1];
        if (held_[row & 1] == row) return levels;
        held_[row & 1] = row;
#ifdef SOCCER_AVX2
        if (narrow_) {
            narrow_(gather_, columns_, source_.depth, bytes_of(row), bytes_of(row_of(channel_, next_luma_row)), levels);
            return levels;
        }
#endif
        constexpr std::array by_packing{narrow_portable<kBytes>, narrow_portable<kLowBits>, narrow_portable<kHighBits>,
                                        narrow_portable<kV210>};
        by_packing[source_.packing](source_, channel_, columns_, bytes_of(row), levels);
        return levels;
    }

private:
    const uint8_t* bytes_of(int row) const { return channel_.data + row * channel_.row_stride; }

    const Source& source_;
    const Channel& channel_;
    const Columns& columns_;
    int held_[2] = {-1, -1};
    alignas(32) int16_t levels_[2][kLargestInputSide];
#ifdef SOCCER_AVX2
    Gather gather_;
    Narrow narrow_ = nullptr;
#endif
};

}  // namespace

void resize_yuv(const Source& source, const Canvas& canvas, bool vectorised) {
    const int width = canvas.at.width;
    Columns columns;
    columns.count = width;
    for (int x = 0; x < (width + kGroup - 1) / kGroup * kGroup; ++x) {
        const Tap tap = tap_at(std::min(x, width - 1), source.width, width);
        columns.left[x] = (int16_t)tap.first;
        columns.weight[x] = (int16_t)tap.weight;
    }
    NarrowedRows rows[] = {
        {source, 0, columns, vectorised}, {source, 1, columns, vectorised}, {source, 2, columns, vectorised}};
    for_each_line(source, canvas, [&](Tap tap, Tap next, uint8_t* out) {
        Line line;
        line.weight = tap.weight;
        for (int index = 0; index < 3; ++index) {
            line.top[index] = rows[index].at(tap.first, next.first);
            line.bottom[index] = tap.weight ? rows[index].at(tap.first + 1, next.first + 1) : line.top[index];
        }
#ifdef SOCCER_AVX2
        if (vectorised && width >= kGroup)
            return (tap.weight ? convert_avx2<true> : convert_avx2<false>)(source.conversion, line, width, out);
#endif
        convert_portable(source.conversion, line, width, out);
    });
}

}  // namespace soccer
