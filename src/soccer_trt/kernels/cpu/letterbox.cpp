#include "letterbox.h"

#include "lines.h"

namespace soccer {

Source bgr_source(const uint8_t* data, int width, int height, ptrdiff_t row_stride, ptrdiff_t pixel_stride,
                  ptrdiff_t channel_stride) {
    Source source{{}, width, height, width, height, kBothFields, kBytes, 8, {}};
    for (int index = 0; index < 3; ++index)
        source.channels[index] = {data + index * channel_stride, row_stride, pixel_stride, 0, height, 0, 0};
    return source;
}

Placement letterbox(const Source& source, uint8_t* input, int input_width, int input_height, bool vectorised) {
    const Canvas canvas{input, input_width, input_height,
                        place(source.shown_width, source.shown_height, input_width, input_height)};
    (source.conversion.luma ? resize_yuv : resize_bgr)(source, canvas, vectorised && has_avx2());
    return canvas.at;
}

}  // namespace soccer
