// What the two resizers share: the walk down the input, which pads round the lines that they write.
#pragma once
#include <cstring>

#include "isa.h"
#include "letterbox.h"
#ifdef SOCCER_AVX2
#include <immintrin.h>
#endif

namespace soccer {

struct Canvas {
    uint8_t* pixels;
    int width, height;
    Placement at;
};

// `write(tap, next, out)` also gets the next line's tap, to fetch its rows early: a frame arrives cold, and skipped
// rows defeat the hardware prefetcher.
template <class Write>
void for_each_line(const Source& source, const Canvas& canvas, Write write) {
    const Placement& at = canvas.at;
    uint8_t* unwritten = canvas.pixels;
    Tap next = tap_at(0, source.height, at.height, source.field);
    for (int y = 0; y < at.height; ++y) {
        const Tap tap = next;
        next = tap_at(y + 1, source.height, at.height, source.field);
        uint8_t* out = canvas.pixels + 3 * ((at.top + y) * canvas.width + at.left);
        memset(unwritten, kPadGrey, out - unwritten);
        write(tap, next, out);
        unwritten = out + 3 * at.width;
    }
    memset(unwritten, kPadGrey, canvas.pixels + 3 * canvas.width * canvas.height - unwritten);
}

#ifdef SOCCER_AVX2
SOCCER_AVX2 inline __m256i blend_lanes(__m256i a, __m256i b, __m256i weight) {
    return _mm256_add_epi16(a, _mm256_mulhrs_epi16(_mm256_sub_epi16(b, a), weight));
}
#endif

void resize_bgr(const Source& source, const Canvas& canvas, bool vectorised);
void resize_yuv(const Source& source, const Canvas& canvas, bool vectorised);

}  // namespace soccer
