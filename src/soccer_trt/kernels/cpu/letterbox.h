#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "maths/source.h"

namespace soccer {

constexpr int kLargestFrameSide = 16384;
constexpr int kLargestInputSide = 4096;

// Three 8-bit channels. Strides are in bytes and may be negative or zero.
Source bgr_source(const uint8_t* data, int width, int height, ptrdiff_t row_stride, ptrdiff_t pixel_stride,
                  ptrdiff_t channel_stride);

struct Span {
    long long begin, end;
};

// The bytes of a row that lie from one end of a channel's samples to the other. Nothing outside them is read.
inline Span row_span(const Source& source, const Channel& channel) {
    const long long first = spot_of(source.packing, source.depth, channel, 0).offset;
    const long long last = spot_of(source.packing, source.depth, channel, source.width - 1).offset;
    return {std::min(first, last), std::max(first, last) + sample_bytes(source.packing)};
}

// Resizes, converts and pads `source` into the packed BGR `input`. Every path gives the same bytes.
Placement letterbox(const Source& source, uint8_t* input, int input_width, int input_height, bool vectorised);

}  // namespace soccer
