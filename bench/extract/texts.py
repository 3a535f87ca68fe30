"""Class embeddings from names or descriptions, by a sentence-transformers or CLIP text model."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from bench.data import names
from bench.data.classes import Classes
from bench.data.sheet import SEPARATORS, Sheet
from bench.errors import InputError
from bench.extract import pretrained

_BATCH = 64


@dataclass(frozen=True)
class Embedder:
    model: str
    descriptions: Path | None
    prompt: str
    device: str

    def __call__(self, classes: Classes) -> Classes:
        """A class's embedding is the mean of those of its texts, at unit length."""
        if "{}" not in self.prompt:
            raise InputError("--prompt needs {} where the class's text goes, as in 'a photo of a {}'.")
        if self.descriptions:
            texts = read_descriptions(self.descriptions, classes)
        elif all(map(names.is_whole, classes.names)):
            raise InputError(
                "The classes have numbers but no names. Pass --texts, with a text for each number."
            )
        else:
            texts = [[names.spoken(name)] for name in classes.names]
        flat = [self.prompt.replace("{}", text) for own in texts for text in own]
        vectors = _unit(self._encode(flat))
        means = np.stack(
            [own.mean(0) for own in np.split(vectors, np.cumsum([len(own) for own in texts])[:-1])]
        )
        note = f"Embedded {len(flat):,} texts with {self.model}. The first is {flat[0][:100]!r}."
        return replace(classes, embeddings=_unit(means), columns=[], notes=[note])

    @torch.no_grad()
    def _encode(self, texts: list[str]) -> np.ndarray:
        pretrained.require("sentence_transformers", "text")
        folder = pretrained.folder_of(self.model)
        with pretrained.blaming(self.model, "cannot embed text"):
            if (folder / "modules.json").exists():
                from sentence_transformers import SentenceTransformer

                kinds = [module["type"] for module in json.loads((folder / "modules.json").read_bytes())]
                if not all(kind.startswith("sentence_transformers.") for kind in kinds):
                    raise ValueError("it has code of its own, which is never run")
                model = SentenceTransformer(
                    str(folder), device=self.device, model_kwargs={"use_safetensors": True}
                )
                return np.asarray(model.encode(texts, batch_size=_BATCH), dtype=np.float32)
            from transformers import AutoTokenizer

            clip = pretrained.model_in(folder, self.model)[0].to(self.device).eval()
            if not hasattr(clip, "get_text_features"):
                raise ValueError("it is neither a sentence-transformers model nor a CLIP model")
            tokenizer, parts = AutoTokenizer.from_pretrained(folder, trust_remote_code=False), []
            # SigLIP pools the last position, so it needs the padding that it was trained with.
            options = {"padding": "max_length", "max_length": clip.config.text_config.max_position_embeddings}
            for start in range(0, len(texts), _BATCH):
                tokens = tokenizer(
                    texts[start : start + _BATCH], truncation=True, return_tensors="pt", **options
                )
                parts.append(clip.get_text_features(**tokens.to(self.device)).pooler_output)
            return torch.cat(parts).cpu().numpy()


def read_descriptions(path: Path, classes: Classes) -> list[list[str]]:
    """From lines of a class and then its text. A class may have several."""
    known = {names.key(names.spoken(name)): at for at, name in enumerate(classes.names)} | classes.places

    def described(separator: str) -> list[list[str]]:
        texts: list[list[str]] = [[] for _ in classes.names]
        for _, (first, *rest) in Sheet(path, separator).rows():
            if rest and (at := known.get(names.key(first))) is not None:
                named = known.get(names.key(rest[0])) if names.is_whole(first) and len(rest) > 1 else None
                texts[at if named is None else named].append(f"{separator} ".join(rest[named is not None :]))
        return texts

    # Prose holds any of the separators, so the right one is that which follows the classes.
    texts = max(map(described, SEPARATORS + ":"), key=lambda found: sum(map(bool, found)))
    if absent := [name for name, own in zip(classes.names, texts, strict=True) if not own]:
        raise InputError(
            f"{path}: no text for {names.some(absent)}. Each line needs a class, a comma or a tab, "
            "and its text."
        )
    return [[names.tidy(text) for text in own] for own in texts]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
