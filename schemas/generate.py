"""Write the JSON Schemas of the plan and of results.json from the models: python schemas/generate.py"""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from evenmatch._descriptions import describe_fields
from evenmatch.plan.model import Plan
from evenmatch.result.model import Results

FOLDER = Path(__file__).parent


class _Schema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schemas() -> dict[str, str]:
    """Each file's name and text."""
    texts = {}
    for name, model in (("plan", Plan), ("results", Results)):
        describe_fields(model)
        schema = {"$schema": _Schema.schema_dialect, **model.model_json_schema(schema_generator=_Schema)}
        texts[f"{name}.schema.json"] = json.dumps(schema, indent=1) + "\n"
    return texts


if __name__ == "__main__":
    for file, text in schemas().items():
        (FOLDER / file).write_text(text, encoding="utf-8", newline="\n")
