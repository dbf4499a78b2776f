// Y'CbCr to BGR, in fixed point that fits 16-bit vector lanes, so that every kernel gives the same bytes.
#pragma once
#include "letterbox.h"

namespace soccer {

constexpr int kGainBits = 13;
constexpr int kProductBits = kLevelBits + kGainBits - kWeightBits;  // fraction bits of a level times a gain
constexpr int kNeutralChroma = 128 << kLevelBits;

// All zero for a source that is already BGR.
struct Conversion {
    int black, luma, blue_cb, green_cb, green_cr, red_cr;
};

struct Colour {
    int channel[3];
};

SOCCER_FN int fixed_gain(double gain) { return (int)rint(gain * (1 << kGainBits)); }

// `red` and `blue` are the standard's shares of luma, Kr and Kb. Levels count 8-bit steps at any depth, so only the
// full range depends on it: 1023 is level 255.75.
SOCCER_FN Conversion conversion_for(double red, double blue, bool full_range, int depth) {
    const double whole = 256 - 256.0 / (1 << depth), green = 1 - red - blue;
    const double luma = 255 / (full_range ? whole : 219), chroma = 255 / (full_range ? whole : 224);
    const double blue_cb = 2 * (1 - blue) * chroma, red_cr = 2 * (1 - red) * chroma;
    return {full_range ? 0 : 16 << kLevelBits,   fixed_gain(luma),
            fixed_gain(blue_cb),                 fixed_gain(-blue_cb * blue / green),
            fixed_gain(-red_cr * red / green),   fixed_gain(red_cr)};
}

SOCCER_FN int clipped_byte(int product) {
    const int rounded = (product + (1 << (kProductBits - 1))) >> kProductBits;
    return rounded < 0 ? 0 : rounded > 255 ? 255 : rounded;
}

SOCCER_FN Colour to_bgr(const Conversion& gains, int y, int cb, int cr) {
    const int grey = weighted(y - gains.black, gains.luma);
    cb -= kNeutralChroma;
    cr -= kNeutralChroma;
    return {{clipped_byte(grey + weighted(cb, gains.blue_cb)),
             clipped_byte(grey + weighted(cb, gains.green_cb) + weighted(cr, gains.green_cr)),
             clipped_byte(grey + weighted(cr, gains.red_cr))}};
}

}  // namespace soccer
