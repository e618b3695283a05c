"""Well-known networks as ONNX graphs, for timing only."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from onnx import ModelProto

from networks import classifiers, detectors, mobile, segmenters, transformers, yolo26
from networks.builder import Net
from networks.int8 import INT8_FORMS

__all__ = ["FAMILIES", "INT8_FORMS", "NETWORKS", "Net"]

_BY_FAMILY: dict[str, dict[str, Callable[..., ModelProto]]] = {
    "ResNet": {
        "ResNet-18": partial(classifiers.resnet, (2, 2, 2, 2), 0, 1),
        "ResNet-34": partial(classifiers.resnet, (3, 4, 6, 3), 0, 1),
        "ResNet-50": partial(classifiers.resnet, (3, 4, 6, 3), 64, 1),
        "ResNet-101": partial(classifiers.resnet, (3, 4, 23, 3), 64, 1),
        "ResNet-152": partial(classifiers.resnet, (3, 8, 36, 3), 64, 1),
        "ResNeXt-50": partial(classifiers.resnet, (3, 4, 6, 3), 128, 32),
        "ResNeXt-101-32x8d": partial(classifiers.resnet, (3, 4, 23, 3), 256, 32),
        "SE-ResNet-50": classifiers.se_resnet50,
    },
    "VGG": {
        "VGG-16": partial(classifiers.vgg, (2, 2, 3, 3, 3)),
        "VGG-19": partial(classifiers.vgg, (2, 2, 4, 4, 4)),
        "AlexNet": classifiers.alexnet,
    },
    "RegNet": {
        "RegNetX-1.6GF": partial(classifiers.regnet, ((2, 72), (4, 168), (10, 408), (2, 912)), 24, False),
        "RegNetY-1.6GF": partial(classifiers.regnet, ((2, 48), (6, 120), (17, 336), (2, 888)), 24, True),
    },
    "Inception": {"Inception-v4": classifiers.inception_v4},
    "Xception": {"Xception": classifiers.xception},
    "ConvMixer": {"ConvMixer-1536/20": partial(classifiers.convmixer, 1536, 20, 9, 7)},
    "ConvNeXt": {"ConvNeXt-T": partial(classifiers.convnext, (3, 3, 9, 3), 96)},
    "MobileNet": {
        "MobileNetV1": mobile.mobilenet_v1,
        "MobileNetV2": mobile.mobilenet_v2,
        "MobileNetV3-small": partial(mobile.mobilenet_v3, False),
        "MobileNetV3-large": partial(mobile.mobilenet_v3, True),
    },
    "GhostNet": {"GhostNet-1.0": mobile.ghostnet},
    "EfficientNet": {
        "EfficientNet-B0": partial(mobile.efficientnet, 1, 1),
        "EfficientNet-B1 (pycls)": partial(mobile.efficientnet, 1, 1.1),
        "EfficientNet-B3 (pycls)": partial(mobile.efficientnet, 1.2, 1.4),
        "EfficientNet-B5 (pycls)": partial(mobile.efficientnet, 1.6, 2.2),
        "EfficientNet-B7": partial(mobile.efficientnet, 2, 3.1),
    },
    "YOLO": {
        "YOLOv3": detectors.yolo_v3,
        "YOLOv4": detectors.yolo_v4,
        **{f"YOLOv5s v{release}": detectors.yolo_v5s for release in ("6.0", "6.1", "6.2", "7.0")},
        "YOLOv7x": detectors.yolo_v7x,
        "YOLOX-tiny": partial(detectors.yolox, 24),
        "YOLOX-s": partial(detectors.yolox, 32),
        "YOLO26n": partial(yolo26.yolo26, 16, False),
        "YOLO26s": partial(yolo26.yolo26, 32, False),
        "YOLO26s-pose": partial(yolo26.yolo26, 32, True),
    },
    "YuNet": {"YuNet-2023mar": detectors.yunet},
    "U-Net": {
        "U-Net": segmenters.unet,
        "UNet++": segmenters.nested_unet,
        "U2-Net": segmenters.u2net,
        "Pix2Pix (U-Net 256)": segmenters.pix2pix,
    },
    "BERT": {"BERT-base": partial(transformers.bert, 768, 12), "BERT-large": partial(transformers.bert, 1024, 24)},
    "GPT": {"GPT-2 (Chinese)": partial(transformers.gpt2, 21128)},
    "ViT": {
        "ViT-S/16": partial(transformers.vit, 384, 12, 16),
        "ViT-B/8": partial(transformers.vit, 768, 12, 8),
        "ViT-B/16": partial(transformers.vit, 768, 12, 16),
        "ViT-B/32": partial(transformers.vit, 768, 12, 32),
        "ViT-L/16": partial(transformers.vit, 1024, 24, 16),
    },
    "Swin": {
        "Swin-T": partial(transformers.swin, 96, 6),
        "Swin-B-384": partial(transformers.swin, 128, 18),
        "Swin-L": partial(transformers.swin, 192, 18),
        "Swin-L-384": partial(transformers.swin, 192, 18),
    },
    "Whisper": {"Whisper-base.en encoder": partial(transformers.whisper_encoder, 512, 6)},
    "SigLIP": {
        "SigLIP2-so400m/14 vision": transformers.siglip_vision,
        "SigLIP2-so400m/14 text": transformers.siglip_text,
    },
}

NETWORKS = {name: build for family in _BY_FAMILY.values() for name, build in family.items()}
"""Each takes the shape of its input."""
FAMILIES = {name: family for family, members in _BY_FAMILY.items() for name in members}
"""The family of each network. A fit holds out whole families."""
