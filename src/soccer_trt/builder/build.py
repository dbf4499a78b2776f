"""A model, a precision and a target become an artefact."""

import hashlib
from dataclasses import replace
from pathlib import Path

import onnx_ir as ir

from soccer_trt.builder.detector import DetectorGraph, load_detector
from soccer_trt.builder.gpu_artefact import write_gpu_artefact
from soccer_trt.builder.optimise import optimise, take_fastest_form
from soccer_trt.builder.options import BuildOptions, Report, silent
from soccer_trt.builder.overflow import guard_against_overflow
from soccer_trt.builder.targets import Target
from soccer_trt.engine.artefact import parse_artefact, read_model_bytes, sidecar, write_onnx_artefact
from soccer_trt.engine.manifest import Manifest
from soccer_trt.engine.openvino_network import OpenVinoNetwork, fastest_float
from soccer_trt.engine.runtimes import TENSORRT
from soccer_trt.errors import ModelError, TargetError
from soccer_trt.files import check_writable, refuse_overwriting
from soccer_trt.graph.editing import tidy
from soccer_trt.graph.half_precision import write_fp16
from soccer_trt.graph.static_shapes import runnable


def default_output(source: Path, precision: str, target: Target) -> Path:
    """In the current folder, since models often lie in read-only ones."""
    return Path(f"{source.stem}.cpu-{precision}.onnx" if target.is_cpu else f"{source.stem}.{precision}.engine")


def build(source: Path, output: Path, target: Target, options: BuildOptions, report: Report = silent) -> Manifest:
    _check_request(source, output, target, options)
    data = read_source(source)
    detector = load_detector(data, source, options.size, options.batch)
    report(f"Model: {len(detector.classes)} classes, input {detector.size[0]}x{detector.size[1]}")
    sparse_boxes, rewrites = optimise(detector, target.is_cpu, bool(options.plugins), report)
    manifest = Manifest(
        classes=detector.classes,
        input_size=list(detector.size),
        batch=options.batch,
        strides=detector.strides,
        bins=detector.bins,
        nms_free=detector.nms_free,
        sparse_boxes=sparse_boxes,
        precision=fastest_float() if target.is_cpu and options.precision == "fp16" else options.precision,
        requested_precision=options.precision,
        source=source.name,
        source_sha256=hashlib.sha256(data).hexdigest(),
        build_arguments=options.arguments(),
        runtime=target.runtime,
        runtime_version=target.runtime_version,
        targets=list(target.architectures),
        hardware=target.hardware,
        choices={"rewrites": rewrites},
    )
    reference = runnable(detector.model) if target.gpu else b""
    model, manifest = _set_precision(detector, manifest, options, report)
    if target.is_cpu:
        serialised = runnable(model)
        manifest = write_onnx_artefact(output, serialised, manifest)
        OpenVinoNetwork(serialised, manifest)  # fills the cache, so that the first load is already quick
        return manifest
    return write_gpu_artefact(output, model, reference, manifest, target, options, report)


def read_source(source: Path) -> bytes:
    data = read_model_bytes(source)
    if (built := parse_artefact(source, data)) is not None:
        raise ModelError(f"{source}: is already a built artefact. Build from its source, {built.manifest.source}.")
    return data


def _check_request(source: Path, output: Path, target: Target, options: BuildOptions) -> None:
    for written in (output, sidecar(output)):
        refuse_overwriting(written, [source, *filter(None, (options.calib, options.plugins))])
    if options.plugins and target.runtime != TENSORRT:
        raise TargetError(
            f"--plugins needs TensorRT, but the target is {target}. Leave it out: the same ops build without."
        )
    check_writable(output)


def _set_precision(
    detector: DetectorGraph, manifest: Manifest, options: BuildOptions, report: Report
) -> tuple[ir.Model, Manifest]:
    model, choices, for_cpu = detector.model, dict(manifest.choices), manifest.is_cpu
    has_fp16 = manifest.precision == "fp16" or (manifest.precision == "int8" and not for_cpu)
    if has_fp16:
        choices["kept_in_fp32"] = guard_against_overflow(model, options.calib, report)
    if manifest.precision == "int8":
        from soccer_trt.builder.int8 import Int8Build  # Other builds do not pay for importing the metrics.

        model, int8_choices = Int8Build(model, manifest, options, report).run()
        choices |= int8_choices
    elif for_cpu:
        model, choices["form"] = take_fastest_form(model, manifest, report)
    if has_fp16 and not for_cpu:
        write_fp16(model.graph)
        tidy(model)
    why = {"fp32": "; this CPU has no faster 16-bit type", "bf16": ", this CPU's fastest 16-bit type"}
    report(
        f"Precision: {manifest.precision}{why[manifest.precision] if manifest.precision != options.precision else ''}"
    )
    return model, replace(manifest, choices=choices)
