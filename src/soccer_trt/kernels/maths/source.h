// Where a frame's samples lie, in any pixel format. layouts.py mirrors these structs.
#pragma once
#include "colour.h"

namespace soccer {

enum Packing {
    kBytes,
    kLowBits,   // of little-endian 16-bit words
    kHighBits,  // of the same
    kV210,      // three 10-bit samples to a 32-bit word, in UYVY's order
};

// Strides are in bytes and may be negative or zero. In v210, `first` and `step` count samples.
struct Channel {
    const unsigned char* data;
    long long row_stride, step;
    int first, rows;
    int shift_x, shift_y;  // 1 where two pixels share a sample
};

struct Source {
    Channel channels[3];  // B, G, R or Y, Cb, Cr. Of an interlaced frame, only the chosen field's rows
    int width, height;    // as stored, both fields together
    int shown_width, shown_height;
    Field field;
    Packing packing;
    int depth;
    Conversion conversion;
};

// A sample starts `offset` bytes into its row. Shifting its word left by `lift` puts it in the top bits.
struct Spot {
    long long offset;
    int lift;
};

SOCCER_FN Spot spot_of(Packing packing, int depth, const Channel& channel, int column) {
    const long long index = channel.first + (column >> channel.shift_x) * channel.step;
    if (packing != kV210) return {index, packing == kHighBits ? 0 : 16 - depth};
    const unsigned word = (unsigned)index / 3, third = (unsigned)index % 3;
    return {4 * word + third, (int)(6 - 2 * third)};
}

SOCCER_FN int sample_bytes(Packing packing) { return packing == kBytes ? 1 : 2; }

SOCCER_FN int top_bits(int depth) { return 0x10000 - (0x10000 >> depth); }

// The sample as a grey level with kLevelBits of fraction.
SOCCER_FN int level_at(Packing packing, int depth, const unsigned char* row, const Spot& spot) {
    const unsigned char* sample = row + spot.offset;
    if (packing == kBytes) return sample[0] << kLevelBits;
    return ((sample[0] | sample[1] << 8) << spot.lift & top_bits(depth)) >> (8 - kLevelBits);
}

// The bottom field of 4:2:0 lacks its last chroma row when the height is not a multiple of 4.
SOCCER_FN int row_of(const Channel& channel, int luma_row) {
    const int row = luma_row >> channel.shift_y;
    return row < channel.rows ? row : channel.rows - 1;
}

}  // namespace soccer
