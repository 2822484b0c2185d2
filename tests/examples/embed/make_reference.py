#!/usr/bin/env python3
"""Writes reference.json and reference.npy with the model's own implementation.

Needs `pip install sentence-transformers`. reference.json records the versions that were used.
"""

import json
from importlib.metadata import version
from pathlib import Path

import numpy
from sentence_transformers import SentenceTransformer

SENTENCES = [
    "A kernel runs on the device.",
    "",
    " \t ",
    "Hi",
    "\u00a0 Spaces around\u3000and  between \x1f\x85",
    "Crème brûlée in São Paulo, STRAßE, İstanbul, ΟΔΟΣ, cafe\u0301",
    "今日は良い天気です。北京欢迎你 한국어",
    "Ship it 🚀👩‍💻!",
    "\ufeffzero\u200bwidth, soft\u00adhyphen, \ufffd, form\x0cfeed, line\u2028separator",
    'Don\'t pay $1,234.50 (see "a/b\\c") [SEP] [MASK] [cls]',
    "x" * 101 + " is too long a word",
    # Over 256 tokens, and no two parts are alike.
    " ".join(f"Train {n} leaves at dawn." for n in range(60)),
]

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
reference = {
    "made_with": {name: version(name) for name in ["sentence-transformers", "transformers", "torch"]},
    "sentences": SENTENCES,
    "token_counts": model.tokenize(SENTENCES)["attention_mask"].sum(dim=1).tolist(),
}
folder = Path(__file__).parent
(folder / "reference.json").write_text(json.dumps(reference, indent=1) + "\n")
numpy.save(folder / "reference.npy", model.encode(SENTENCES))
