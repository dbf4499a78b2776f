// Drives the CPU kernels over exactly sized heap buffers, so that a sanitizer sees any stray access.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <random>

#include "cpu/letterbox.h"
#include "cpu/selector.h"
#include "cpu/sparse_boxes.h"

using namespace soccer;

static size_t allocations = 0;
void* operator new(size_t size) { return ++allocations, malloc(size); }
void operator delete(void* block) noexcept { free(block); }
void operator delete(void* block, size_t) noexcept { free(block); }

static std::mt19937 engine(0);
static int between(int low, int high) { return std::uniform_int_distribution<int>(low, high)(engine); }

static std::vector<float> noise(size_t size, bool broken = false) {
    const float oddities[] = {NAN, INFINITY, -INFINITY, 3e38f};
    std::vector<float> values(size);
    for (float& value : values) value = broken && !between(0, 20) ? oddities[between(0, 3)] : between(-99, 99) / 50.0f;
    return values;
}

static void exercise_letterbox(int width, int height, int input_width, int input_height, int missing_bytes) {
    const int step = between(3, 5), row = width * step + between(0, 1) * 7;
    const std::vector<uint8_t> frame((size_t)(height - 1) * row + (width - 1) * step + 3 - missing_bytes, 200);
    const bool reversed = between(0, 1), upside_down = between(0, 1);
    const uint8_t* first = frame.data() + (reversed ? 2 : 0) + (upside_down ? (size_t)(height - 1) * row : 0);
    const Source source = bgr_source(first, width, height, upside_down ? -row : row, step, reversed ? -1 : 1);
    std::vector<uint8_t> input(3 * input_width * input_height);
    for (bool vectorised : {true, false}) letterbox(source, input.data(), input_width, input_height, vectorised);
}

static size_t exercise_selection(bool broken) {
    const int classes = between(1, 5), bins = between(0, 1) ? 16 : 1, channels = between(1, 9), hidden = between(1, 19);
    const Head head = make_head(32 * between(1, 5), 32 * between(1, 4), {8, 16, 32}, classes, bins, between(0, 1));
    const auto layer = [](int outputs, int inputs, int taps, bool silu) {
        return Convolution(noise(outputs * inputs * taps).data(), noise(outputs).data(), outputs, inputs, taps, silu);
    };
    const BoxBranch branch{layer(hidden, channels, 9, true), layer(hidden, hidden, 9, true),
                           layer(4 * bins, hidden, 1, false)};
    std::vector<std::vector<float>> features;
    std::vector<SparseBoxes::Input> inputs;
    for (const Level& level : head.levels) {
        features.push_back(noise(level.width * level.height * channels, broken));
        inputs.push_back({level, &branch, features.back().data()});
    }
    const auto logits = noise(head.cells * classes, broken), raw = noise(head.cells * 4 * bins, broken);
    const std::vector<float> thresholds(classes, between(0, 1) ? -INFINITY : 1.5f);
    SparseBoxes sparse(inputs, between(0, 1));
    DenseBoxes dense(raw.data(), bins);
    Selector selector(head, between(1, 600));
    const size_t before = allocations;
    for (BoxSource* boxes : {(BoxSource*)&sparse, (BoxSource*)&dense, (BoxSource*)&sparse})
        selector.select(logits.data(), thresholds.data(), 0.5f, *boxes);
    return allocations - before;
}

// With an argument, the first frame is one byte short, to show that the sanitizer is watching.
int main(int argc, char**) {
    exercise_letterbox(32, 32, 32, 32, argc > 1);
    exercise_letterbox(kLargestFrameSide, 2, kLargestInputSide, 32, 0);
    exercise_letterbox(2, kLargestFrameSide, 32, kLargestInputSide, 0);
    for (int round = 0; round < 1500; ++round)
        exercise_letterbox(between(1, 150), between(1, 60), 32 * between(1, 4), 32 * between(1, 2), 0);
    for (int round = 0; round < 200; ++round) exercise_letterbox(3 * (round + 1), 9, round + 1, 32, 0);
    size_t while_selecting = 0;
    for (int round = 0; round < 120; ++round) while_selecting += exercise_selection(round % 3 == 0);
    printf("%zu allocations while selecting\n", while_selecting);
}
