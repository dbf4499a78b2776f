// The parameter block. A captured graph freezes arguments, so all that differs between calls is read from here.
// layouts.py mirrors these structs.
#pragma once
#include "device.h"
#include "maths/source.h"

namespace soccer {

struct alignas(16) Word {
    unsigned parts[4];
};

// The block's head. Its Slots follow, then one threshold per class.
struct Call {
    const Word* staged;  // pinned host memory
    Word* uploaded;
    long long words;
    float iou;
    int frames;  // the slots in use
};

// One frame of the batch.
struct Slot {
    Source source;
    Placement at;
    // 0 if every row is there. Else only the 1 or 2 rows that each line of the picture blends, line after line.
    int rows_per_line;
    int candidates;  // arrives as 0
};

// When each stage began, in pinned host memory.
struct Stamps {
    Nanoseconds upload, network, selection;
};

}  // namespace soccer
