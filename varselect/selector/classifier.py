"""The classifier for any encoding, which says what the backbone and the head read."""

import shutil
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import AutoConfig

from varselect.checkpoints.folders import MODELING_FILE, PIPELINE_FILE
from varselect.errors import InputError, quoted
from varselect.runtime import import_matching
from varselect.selector.encoding import ENCODINGS
from varselect.selector.modeling_varselect import ClassifierConfig, TextClassifier

# The config's own keys, which a recipe or an adapter's folder may set.
HEAD_KEYS = ClassifierConfig.__annotations__.keys() - {"sub_configs_defaults", "text_config"}
_AUTO_CLASS = "AutoModelForSequenceClassification"


class VariableClassifier(TextClassifier):
    config: ClassifierConfig

    def add_layers(self) -> int:
        if self.config.encoding not in ENCODINGS:
            cause = f"needs the encoding {quoted(self.config.encoding)}. Upgrade varselect"
            raise InputError(f"{self.config.name_or_path}: {cause}.")
        self.encoding_class = ENCODINGS[self.config.encoding]
        return self.encoding_class.add_layers(self)

    def logits(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoding_class.logits(self, tokens, attention_mask)

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """A text model takes along the code for plain transformers. We never run that copy."""
        files = (MODELING_FILE, PIPELINE_FILE) if self.config.encoding == "dimacs" else ()
        if files:
            modeling, pipeline = (Path(name).stem for name in files)
            self.config.auto_map = {
                "AutoConfig": f"{modeling}.ClassifierConfig",
                _AUTO_CLASS: f"{modeling}.TextClassifier",
            }
            self.config.custom_pipelines = {
                "text-classification": {"impl": f"{pipeline}.VariablePipeline", "pt": [_AUTO_CLASS]}
            }
        super().save_pretrained(save_directory, *args, **kwargs)
        for name in files:
            shutil.copyfile(Path(__file__).with_name(name), Path(save_directory, name))


AutoConfig.register(ClassifierConfig.model_type, ClassifierConfig)
import_matching("*_encoding")
