// Where a frame lands in the network's input, and the fixed-point bilinear filter that puts it there.
#pragma once
#include "portable.h"

namespace soccer {

constexpr int kPadGrey = 114;
constexpr int kLevelBits = 7;    // fraction bits of a grey level, so that a difference fits 16 bits
constexpr int kWeightBits = 15;

struct Placement {
    int frame_width, frame_height;
    int left, top, width, height;  // the picture within the input
};

// Halves go to the even side, as in the Python code that the models were trained with.
SOCCER_FN int scaled_side(int side, double scale) {
    const int rounded = (int)rint(side * scale);
    return rounded < 1 ? 1 : rounded;
}

SOCCER_FN Placement place(int frame_width, int frame_height, int input_width, int input_height) {
    const double scale = fmin((double)input_width / frame_width, (double)input_height / frame_height);
    const int width = scaled_side(frame_width, scale), height = scaled_side(frame_height, scale);
    return {frame_width, frame_height, (input_width - width) / 2, (input_height - height) / 2, width, height};
}

// An output sample blends source samples `first` and `first + 1`. The latter exists if `weight` is not 0.
struct Tap {
    int first, weight;
};

enum Field { kBothFields, kTopField, kBottomField };

// Exact in 32 bits for sources up to 16384 and outputs up to 4096. With a field, samples count its rows alone, which
// keep their places among the `source_size` rows of the frame.
SOCCER_FN Tap tap_at(int index, int source_size, int output_size, Field field = kBothFields) {
    const int skipped = field == kBottomField, halved = field != kBothFields;
    const int position = (2 * index + 1) * source_size - (1 + 2 * skipped) * output_size;
    const int unit = 2 * output_size << halved, last = (source_size - 1 - skipped) >> halved;
    if (position <= 0) return {0, 0};
    if (position / unit >= last) return {last, 0};
    return {position / unit, ((position % unit) << kWeightBits) / unit};
}

SOCCER_FN int weighted(int value, int weight) { return (value * weight + (1 << (kWeightBits - 1))) >> kWeightBits; }

SOCCER_FN int blend(int a, int b, int weight) { return a + weighted(b - a, weight); }

SOCCER_FN int nearest_byte(int level) { return (level + (1 << (kLevelBits - 1))) >> kLevelBits; }

// Takes and gives levels, which have kLevelBits of fraction.
SOCCER_FN int bilinear(int top_left, int top_right, int bottom_left, int bottom_right, int across, int down) {
    return blend(blend(top_left, top_right, across), blend(bottom_left, bottom_right, across), down);
}

}  // namespace soccer
