"""Times the GPU path against its targets. scripts/gpu-check runs this."""

import argparse
import os
import statistics
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from gpu.oracles import cpu_letterbox
from soccer_trt import Engine
from soccer_trt.doctor.kernel_runs import FusedOp, bare_worker, head_manifest, noise_frame
from soccer_trt.engine.cuda.driver import Resources, call, cuda, scratch
from soccer_trt.engine.hardware import nvidia_gpus
from soccer_trt.engine.runtimes import TENSORRT, TENSORRT_RTX, is_installed
from soccer_trt.engine.thresholds import logit_thresholds
from soccer_trt.media.pitch_scene import draw_pitch

SIZE, CANDIDATES = (384, 640), 165  # WCC-YOLO has about that many cells over 0.25 on a match frame
FORMATS = "nv12", "yuv420p", "p010le", "uyvy422", "v210", "bgra", "rgb24"


def graph_microseconds(stream, enqueue, repeats, rounds):
    """The median time of `enqueue`'s work, repeated within one graph so that Python is not timed."""
    with Resources() as own:
        graph = own.graph(stream, lambda: [enqueue() for _ in range(repeats)])
        return (
            1e6
            * median_seconds(
                lambda: (call(cuda.cuGraphLaunch, graph, stream), call(cuda.cuStreamSynchronize, stream)), rounds
            )
            / repeats
        )


def median_seconds(function, rounds):
    seconds = []
    for _ in range(rounds + 1):
        start = perf_counter()
        function()
        seconds.append(perf_counter() - start)
    return statistics.median(seconds[1:])


def time_pipeline_kernels(gpu, name, frame, repeats=100, rounds=20):
    """WCC-YOLO's head, with 24 objects that each fire 7 neighbouring cells."""
    random, manifest = np.random.default_rng(0), head_manifest(SIZE, (4, 8, 16, 32), 4)
    logits, boxes = np.full((manifest.cells, 4), -8.0), random.standard_normal((manifest.cells, 64))
    for first in random.choice(manifest.cells - 7, CANDIDATES // 7 + 1):
        logits[first : first + 7, 2] = random.uniform(0, 3, 7)
    with bare_worker(gpu, manifest, 300, logits=logits, boxes=boxes) as worker:
        detect = partial(worker.run, [frame], logit_thresholds(0.25, manifest.classes), 0.7)
        whole = median_seconds(detect, rounds)

        def timed(*names):
            return graph_microseconds(
                worker.stream, partial(worker.launches.enqueue, worker.stream, *names), repeats, rounds
            )

        with_rows = timed("upload")
        # Uploading the block resets the count of candidates. Without rows it is short, and is taken off.
        worker.launches.call.words = 0
        kernels = timed("upload", "letterbox", "find_candidates", "select_boxes") - timed("upload")
    yield f"Preprocess + NMS kernels, 1080p {name}", f"{kernels:.1f} us", "under 40 us", kernels < 40
    yield "  upload", f"{with_rows:.1f} us", "", None
    yield "  whole call with no network", f"{1e6 * whole:.0f} us", "", None


def time_fused_ops(gpu):
    import torch

    from soccer_trt.models import DCConv, WTConv

    random = np.random.default_rng(0)
    for channels, height, width in (32, 24, 40), (64, 12, 20), (32, 46, 80):
        shapes = (channels, 5, 5), (channels,), (1, 4, channels, 5, 5)
        yield _time_op(gpu, torch, "wavelet", WTConv(channels), (1, channels, height, width), shapes, random)
    for channels, height, width, count in (64, 24, 40, 12), (128, 12, 20, 18), (64, 46, 80, 12):
        shapes = (count, channels), (channels,)
        yield _time_op(gpu, torch, "clustering", DCConv(channels, count), (1, channels, height, width), shapes, random)


def _time_op(gpu, torch, name, block, shape, weight_shapes, random):
    """Both sides replay a CUDA graph in FP16, which spares PyTorch its launch overhead."""
    x, *weights = (random.standard_normal(each).astype(np.float16) for each in (shape, *weight_shapes))
    with scratch(gpu) as own:
        op = FusedOp(gpu, own, x, weights, channels_last=False)
        ours = graph_microseconds(op.stream, getattr(op, name)(), 100, 20)
    block, tensor, graph = block.cuda().half(), torch.from_numpy(x).cuda(), torch.cuda.CUDAGraph()
    with torch.no_grad():
        block(tensor)
        with torch.cuda.graph(graph):
            for _ in range(10):
                block(tensor)
    theirs = 1e6 * median_seconds(lambda: (graph.replay(), torch.cuda.synchronize()), 20) / 10
    return (
        f"{type(block).__name__} {list(shape)}",
        f"{ours:.1f} us, {theirs / ours:.1f}x PyTorch",
        "3x",
        theirs >= 3 * ours,
    )


def time_whole_call(gpu, frames, weights, folder):
    import torch

    from gpu.torch_network import lively_detector, torch_engine
    from soccer_trt.models import load_weights

    model = load_weights(weights) if weights else lively_detector("yolo11n", cpu_letterbox(frames[0], SIZE)[None])
    if is_installed(TENSORRT) or is_installed(TENSORRT_RTX):
        from soccer_trt.export import export_onnx

        export_onnx(model, folder / "model.onnx", SIZE)
        engine = Engine(folder / "model.onnx", target="gpu")
    else:
        engine = torch_engine(model, SIZE, gpu, torch.float16)
    contenders = {"ours": engine.detect}
    if is_installed("ultralytics"):
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")
        from ultralytics import YOLO

        peer = YOLO(weights or "yolo11n.yaml")
        contenders["peer"] = partial(peer.predict, imgsz=SIZE, quantize=16, device=gpu.index, verbose=False)
    feed, blocks = cycle(frames), {name: [] for name in contenders}
    with engine:
        for _ in range(5):  # in turns, so that both meet the same noise
            for name, detect in contenders.items():
                blocks[name].append(median_seconds(lambda detect=detect: detect(next(feed)), 100))
    ours = statistics.median(blocks["ours"])
    label = f"Whole call, {'trained' if weights else 'untrained'} {model.architecture}, {engine.runtime}"
    yield label, f"{1e3 * ours:.3f} ms", "", None
    if "peer" in blocks:
        ratio = statistics.median(blocks["peer"]) / ours
        yield "  against Ultralytics' PyTorch FP16 predict", f"{ratio:.1f}x", "4x", ratio >= 4
    else:
        yield "  against Ultralytics' PyTorch FP16 predict", "not timed: it is not installed", "4x", None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", help="a YOLO11n checkpoint for both sides of the whole call; else untrained ones")
    weights, gpu = parser.parse_args().weights, nvidia_gpus()[0]
    frames, missed = [draw_pitch(1080, 1920, seed) for seed in range(12)], False
    print(f"{gpu.name} ({gpu.architecture})")
    with TemporaryDirectory() as folder:
        for rows in (
            time_pipeline_kernels(gpu, "BGR", frames[0]),
            *(time_pipeline_kernels(gpu, name, noise_frame(name, 1080, 1920)) for name in FORMATS),
            time_fused_ops(gpu),
            time_whole_call(gpu, frames, weights, Path(folder)),
        ):
            try:
                for label, measured, target, met in rows:
                    print(
                        f"{label:<58}{measured:<32}{target:<13}{ {True: 'met', False: 'MISSED', None: ''}[met] }",
                        flush=True,
                    )
                    missed |= met is False
            except Exception as error:  # One broken part must not cost the others' figures.
                print(f"{rows.__name__} FAILED: {error!r}", flush=True)
                missed = True
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
