"""Builds a TensorRT plan, checks it on the GPU if there is one, and saves it."""

import hashlib
from dataclasses import replace
from pathlib import Path

import onnx_ir as ir

from soccer_trt.builder.options import BuildOptions, Report
from soccer_trt.builder.plan_verification import verify_plan
from soccer_trt.builder.targets import Target
from soccer_trt.builder.tensorrt_plan import build_plan
from soccer_trt.calib.probe_frames import probe_frames
from soccer_trt.custom_ops import DOMAIN
from soccer_trt.engine.artefact import write_plan_artefact
from soccer_trt.engine.manifest import Manifest
from soccer_trt.engine.plugin_library import register_library, remember_library
from soccer_trt.errors import ModelError


def write_gpu_artefact(
    output: Path,
    model: ir.Model,
    reference: bytes,
    manifest: Manifest,
    target: Target,
    options: BuildOptions,
    report: Report,
) -> Manifest:
    """`reference` is the same network in FP32 and standard ops, if the target's GPU is here to check against it."""
    source, onnx_model = Path(manifest.source), ir.to_proto(model)
    plugin_nodes = sum(node.domain == DOMAIN for node in model.graph) if options.plugins else 0
    if options.plugins:
        if not plugin_nodes:
            raise ModelError(
                f"{source}: has no WTConv or DCConv node for --plugins to serve. "
                "Export it with `soccer-trt export`, or build without --plugins."
            )
        manifest = replace(manifest, plugins_sha256=register_library(options.plugins, target.runtime))
        # Given a node's body, the parser may take that in place of the plugin and say nothing.
        del onnx_model.functions[:]
    plan = build_plan(onnx_model.SerializeToString(), target, source, manifest.precision, plugin_nodes)
    manifest = replace(manifest, sha256=hashlib.sha256(plan).hexdigest())
    if target.gpu is None:
        report(f"Not checked: this machine has no such GPU. Beside one, run `soccer-trt doctor {source}`.")
    else:
        error, limit = verify_plan(plan, reference, manifest, target.gpu, next(probe_frames(options.calib)))
        manifest = replace(manifest, choices={**manifest.choices, "checked_on": target.gpu.name})
        report(f"Checked on {target.gpu.name}: outputs within {error:.2%} of the CPU's, where {limit:.1%} is allowed")
    if options.plugins:
        remember_library(options.plugins)
        report(f"Plugins: {plugin_nodes} nodes use {options.plugins.name}")
    return write_plan_artefact(output, plan, manifest)
