// The Python face of the kernels. Sizes are checked here, so the kernels can trust them.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <climits>
#include <cstring>

#include "isa.h"
#include "letterbox.h"
#include "selector.h"
#include "sparse_boxes.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace soccer;

namespace {

using FrameArray = nb::ndarray<const uint8_t, nb::shape<-1, -1, 3>, nb::device::cpu>;
using InputArray = nb::ndarray<uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;
using Plane = nb::ndarray<const uint8_t, nb::ndim<2>, nb::device::cpu>;
using PackedPlane = nb::ndarray<uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Indices = nb::ndarray<const int32_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Floats = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;

void require(bool holds, const char* expectation) {
    if (!holds) throw nb::value_error(expectation);
}

template <class Size>
void require_sides(Size width, Size height, int largest) {
    require(width > 0 && height > 0 && width <= (Size)largest && height <= (Size)largest, "size out of range");
}

template <class Value>
std::pair<Value*, nb::object> new_array(std::initializer_list<size_t> shape) {
    size_t size = 1;
    for (size_t side : shape) size *= side;
    Value* data = new Value[size];
    nb::capsule owner(data, [](void* block) noexcept { delete[] (Value*)block; });
    return {data, nb::ndarray<nb::numpy, Value>(data, shape, owner).cast()};
}

nb::tuple letterbox_source(const Source& source, InputArray input, bool vectorised) {
    require_sides(input.shape(1), input.shape(0), kLargestInputSide);
    Placement at;
    {
        nb::gil_scoped_release unlocked;
        at = letterbox(source, input.data(), (int)input.shape(1), (int)input.shape(0), vectorised);
    }
    return nb::make_tuple(at.left, at.top, at.width, at.height);
}

nb::tuple letterbox_array(FrameArray frame, InputArray input, bool vectorised) {
    require_sides(frame.shape(1), frame.shape(0), kLargestFrameSide);
    return letterbox_source(bgr_source(frame.data(), (int)frame.shape(1), (int)frame.shape(0), frame.stride(0),
                                       frame.stride(1), frame.stride(2)),
                            input, vectorised);
}

void require_packed_rows(const Plane& plane) {
    require(plane.size() > 0 && (plane.shape(1) == 1 || plane.stride(1) == 1), "a plane's rows must be packed");
}

// Each channel of `described` comes with its plane, and has its offset within that plane in place of an address.
nb::tuple letterbox_planes(nb::bytes described, const std::array<Plane, 3>& planes, InputArray input,
                           bool vectorised) {
    Source source;
    require(described.size() == sizeof source, "the description is not a Source");
    memcpy(&source, described.data(), sizeof source);
    require_sides(source.width, source.height, kLargestFrameSide);
    require_sides(source.shown_width, source.shown_height, kLargestFrameSide);
    for (int index = 0; index < 3; ++index) {
        Channel& channel = source.channels[index];
        const Plane& plane = planes[index];
        require_packed_rows(plane);
        const long long start = (intptr_t)channel.data, down = (channel.rows - 1) * channel.row_stride;
        const long long plane_down = (long long)(plane.shape(0) - 1) * plane.stride(0);
        const Span across = row_span(source, channel);
        require(channel.rows > 0 && start + std::min(down, 0LL) + across.begin >= std::min(plane_down, 0LL) &&
                    start + std::max(down, 0LL) + across.end <= std::max(plane_down, 0LL) + (long long)plane.shape(1),
                "a channel reaches outside its plane");
        channel.data = plane.data() + start;
    }
    return letterbox_source(source, input, vectorised);
}

nb::tuple conversion(double red, double blue, bool full_range, int depth) {
    const Conversion gains = conversion_for(red, blue, full_range, depth);
    return nb::make_tuple(gains.black, gains.luma, gains.blue_cb, gains.green_cb, gains.green_cr, gains.red_cr);
}

// NumPy's `take` would first pack the whole of a plane that has padding.
void copy_rows(Plane plane, Indices rows, PackedPlane into) {
    require_packed_rows(plane);
    require(into.shape(0) == rows.size() && into.shape(1) == plane.shape(1), "the rows do not fit");
    nb::gil_scoped_release unlocked;
    for (size_t index = 0; index < rows.size(); ++index) {
        require((size_t)rows(index) < plane.shape(0), "a row is outside the plane");
        memcpy(&into(index, 0), plane.data() + rows(index) * plane.stride(0), plane.shape(1));
    }
}

Convolution make_convolution(const std::pair<Floats, Floats>& layer, size_t side, bool silu) {
    const auto& [weights, bias] = layer;
    require(weights.ndim() == 4 && weights.size() > 0 && weights.shape(2) == side && weights.shape(3) == side &&
                bias.size() == weights.shape(0),
            "a box branch is 3x3, 3x3 and 1x1 convolutions, each with a bias");
    return {weights.data(), bias.data(), (int)weights.shape(0), (int)weights.shape(1), (int)(side * side), silu};
}

void init_branch(BoxBranch* branch, const std::vector<std::pair<Floats, Floats>>& layers) {
    require(layers.size() == 3, "a box branch has three layers");
    BoxBranch made{make_convolution(layers[0], 3, true), make_convolution(layers[1], 3, true),
                   make_convolution(layers[2], 1, false)};
    require(made.second.inputs == made.first.outputs && made.last.inputs == made.second.outputs,
            "the layers' widths do not chain");
    new (branch) BoxBranch(std::move(made));
}

// A Selector bound to one frame's place in a runtime's output buffers.
class Decoder {
public:
    Decoder(int width, int height, const std::vector<int>& strides, int classes, int bins, bool nms_free,
            int max_detections)
        : width_(width), height_(height),
          selector_(checked_head(width, height, strides, classes, bins, nms_free), std::max(max_detections, 0)) {}

    void bind_dense(Floats logits, Floats boxes) {
        require(boxes.size() == (size_t)head().cells * 4 * head().bins, "boxes do not fit the head");
        bind(logits, {boxes}, std::make_unique<DenseBoxes>(boxes.data(), head().bins));
    }

    void bind_sparse(Floats logits, std::vector<Floats> features, const std::vector<const BoxBranch*>& branches,
                     bool vectorised) {
        require(features.size() == head().levels.size() && branches.size() == features.size(),
                "each level needs features and a branch");
        std::vector<SparseBoxes::Input> inputs;
        for (size_t index = 0; index < features.size(); ++index) {
            const Level& level = head().levels[index];
            const BoxBranch* branch = branches[index];
            require(branch && branch->last.outputs == 4 * head().bins &&
                        features[index].size() == (size_t)level.width * level.height * branch->first.inputs,
                    "features or branch do not fit the head");
            inputs.push_back({level, branch, features[index].data()});
        }
        bind(logits, features, std::make_unique<SparseBoxes>(std::move(inputs), vectorised));
    }

    nb::tuple run(Floats thresholds, float iou, int frame_width, int frame_height) {
        require(boxes_ != nullptr, "no outputs are bound");
        require(thresholds.size() == (size_t)head().classes, "each class needs a threshold");
        require_sides(frame_width, frame_height, kLargestFrameSide);
        const std::vector<Detection>* kept;
        {
            nb::gil_scoped_release unlocked;
            kept = &selector_.select(logits_.data(), thresholds.data(), iou, *boxes_);
        }
        const Placement at = place(frame_width, frame_height, width_, height_);
        auto [corners, xyxy] = new_array<float>({kept->size(), 4});
        auto [scores, confidence] = new_array<float>({kept->size()});
        auto [ids, class_id] = new_array<int32_t>({kept->size()});
        for (const Detection& found : *kept) {
            const Box box = to_frame(found.box, at);
            for (float corner : {box.x1, box.y1, box.x2, box.y2}) *corners++ = corner;
            *scores++ = sigmoid(found.logit);
            *ids++ = found.class_id;
        }
        return nb::make_tuple(xyxy, confidence, class_id);
    }

    // Every cell's box in input pixels, unclipped.
    nb::object all_boxes() {
        require(boxes_ != nullptr, "no outputs are bound");
        auto [corners, xyxy] = new_array<float>({(size_t)head().cells, 4});
        boxes_->start_frame();
        for (const Level& level : head().levels)
            for (int cell = level.first_cell; cell < level.first_cell + level.width * level.height; ++cell) {
                const float* raw;
                boxes_->fetch(&cell, 1, &raw);
                const Box box = decode_box(level, cell, raw, head().bins);
                for (float corner : {box.x1, box.y1, box.x2, box.y2}) *corners++ = corner;
            }
        return xyxy;
    }

    double box_seconds() const { return selector_.box_seconds; }

private:
    static Head checked_head(int width, int height, const std::vector<int>& strides, int classes, int bins,
                             bool nms_free) {
        require_sides(width, height, kLargestInputSide);
        require(!strides.empty() && strides.size() <= 8 && classes > 0 && bins > 0 && bins <= 1024,
                "a head needs levels, classes and bins");
        for (int stride : strides)
            require(stride > 0 && width % stride == 0 && height % stride == 0, "a stride must divide the input size");
        Head head = make_head(width, height, strides, classes, bins, nms_free);
        require((int64_t)head.cells * classes <= INT_MAX, "too many cells and classes");
        return head;
    }

    const Head& head() const { return selector_.head; }

    void bind(Floats logits, std::vector<Floats> box_inputs, std::unique_ptr<BoxSource> boxes) {
        require(logits.size() == (size_t)head().cells * head().classes, "logits do not fit the head");
        logits_ = logits;
        box_inputs_ = std::move(box_inputs);
        boxes_ = std::move(boxes);
    }

    int width_, height_;
    Selector selector_;
    Floats logits_;
    std::vector<Floats> box_inputs_;  // held so that the memory outlives boxes_
    std::unique_ptr<BoxSource> boxes_;
};

}  // namespace

NB_MODULE(native, module) {
    // A host may exit with an Engine still open, which is no leak worth a message.
    nb::set_leak_warnings(false);
    module.attr("LARGEST_FRAME_SIDE") = kLargestFrameSide;
    module.def("has_avx2", has_avx2);
    module.def("letterbox", letterbox_array, "frame"_a.noconvert(), "into"_a.noconvert(), "vectorised"_a = true);
    module.def("letterbox_planes", letterbox_planes, "source"_a, "planes"_a.noconvert(), "into"_a.noconvert(),
               "vectorised"_a = true);
    module.def("conversion", conversion, "red"_a, "blue"_a, "full_range"_a, "depth"_a);
    module.def("copy_rows", copy_rows, "plane"_a.noconvert(), "rows"_a.noconvert(), "into"_a.noconvert());
    nb::class_<BoxBranch>(module, "BoxBranch").def("__init__", init_branch, "layers"_a);
    nb::class_<Decoder>(module, "Decoder")
        .def(nb::init<int, int, const std::vector<int>&, int, int, bool, int>(), "width"_a, "height"_a, "strides"_a,
             "classes"_a, "bins"_a, "nms_free"_a, "max_detections"_a)
        .def("bind_dense", &Decoder::bind_dense, "logits"_a.noconvert(), "boxes"_a.noconvert())
        .def("bind_sparse", &Decoder::bind_sparse, "logits"_a.noconvert(), "features"_a.noconvert(), "branches"_a,
             "vectorised"_a = true, nb::keep_alive<1, 4>())
        .def("run", &Decoder::run, "thresholds"_a.noconvert(), "iou"_a, "frame_width"_a, "frame_height"_a)
        .def("all_boxes", &Decoder::all_boxes)
        .def_prop_ro("box_seconds", &Decoder::box_seconds);
}
