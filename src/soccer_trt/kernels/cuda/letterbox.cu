// Unpacks, resizes, converts and pads each frame into the network's input, giving the CPU kernel's bytes.
#include "call.h"

namespace soccer {

struct PlaceArguments {
    Placement* at;
    Tap* lines;  // one for each line of the picture
    int frame_width, frame_height, input_width, input_height;
    int rows;  // as stored
    Field field;
};

// Tells the host where a frame of a new size lands and which of its rows are read, so that it stages only those.
extern "C" __global__ void place_frame(const PlaceArguments arguments) {
    const Placement at =
        place(arguments.frame_width, arguments.frame_height, arguments.input_width, arguments.input_height);
    if (threadIdx.x == 0) *arguments.at = at;
    for (int line = threadIdx.x; line < at.height; line += blockDim.x)
        arguments.lines[line] = tap_at(line, arguments.rows, at.height, arguments.field);
}

__device__ inline Colour resized(const Slot& slot, int x, int y) {
    const Source& source = slot.source;
    const Tap across = tap_at(x, source.width, slot.at.width);
    const Tap down = tap_at(y, source.height, slot.at.height, source.field);
    const int top = slot.rows_per_line ? y * slot.rows_per_line : down.first, bottom = top + (down.weight != 0);
    const int left = across.first, right = left + (across.weight != 0);
    const Packing packing = source.packing;
    const int depth = source.depth;
    int levels[3];
#pragma unroll
    for (int i = 0; i < 3; ++i) {
        const Channel channel = source.channels[i];
        const unsigned char* upper = channel.data + row_of(channel, top) * channel.row_stride;
        const unsigned char* lower = channel.data + row_of(channel, bottom) * channel.row_stride;
        const Spot a = spot_of(packing, depth, channel, left), b = spot_of(packing, depth, channel, right);
        levels[i] = bilinear(level_at(packing, depth, upper, a), level_at(packing, depth, upper, b),
                             level_at(packing, depth, lower, a), level_at(packing, depth, lower, b),
                             across.weight, down.weight);
    }
    if (source.conversion.luma) return to_bgr(source.conversion, levels[0], levels[1], levels[2]);
    return {{nearest_byte(levels[0]), nearest_byte(levels[1]), nearest_byte(levels[2])}};
}

struct LetterboxArguments {
    const Call* call;
    const Slot* slots;
    unsigned char* pixels;
    Stamps* stamps;
    int width, height;
};

// One thread for each input pixel, and blockIdx.y for each slot. Unused slots turn grey.
extern "C" __global__ void letterbox(const LetterboxArguments arguments) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x, area = arguments.width * arguments.height;
    if (index >= area) return;
    const Slot& slot = arguments.slots[blockIdx.y];
    const int x = index % arguments.width - slot.at.left, y = index / arguments.width - slot.at.top;
    Colour colour{{kPadGrey, kPadGrey, kPadGrey}};
    if ((int)blockIdx.y < arguments.call->frames && x >= 0 && x < slot.at.width && y >= 0 && y < slot.at.height)
        colour = resized(slot, x, y);
    unsigned char* pixel = arguments.pixels + 3 * ((long long)blockIdx.y * area + index);
    for (int i = 0; i < 3; ++i) pixel[i] = (unsigned char)colour.channel[i];
    if (index == area - 1 && blockIdx.y == gridDim.y - 1) arguments.stamps->network = now();
}

}  // namespace soccer
