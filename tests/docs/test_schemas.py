import json
import tomllib

import jsonschema
import pytest

import evenmatch
from evenmatch.synthetic.demo import demo_plan
from schemas.generate import FOLDER, schemas
from tests.conformance.helpers import full_plan


@pytest.fixture(scope="module")
def generated():
    return schemas()


def validator(generated, name):
    return jsonschema.Draft202012Validator(json.loads(generated[f"{name}.schema.json"]))


def test_the_schemas_follow_the_models(generated):
    stale = [name for name, text in generated.items() if (FOLDER / name).read_text(encoding="utf-8") != text]
    assert not stale, "Run: python schemas/generate.py"


def test_real_results_are_valid(generated, full):
    for results in (full, evenmatch.check(full_plan())._results):
        written = json.loads(results.to_json())
        # Some rows from all over each table, since the validator is slow.
        thinned = {
            key: rows[:: 1 + len(rows) // 40] if isinstance(rows, list) else rows for key, rows in written.items()
        }
        validator(generated, "results").validate(thinned)
    written["conformance"][0]["status"] = "fine"
    assert not validator(generated, "results").is_valid(written)


def test_the_schema_of_the_plan_accepts_the_demo_and_finds_a_misspelt_key(generated):
    plan = json.loads(json.dumps(tomllib.loads(demo_plan()), default=str))
    validator(generated, "plan").validate(plan)
    assert not validator(generated, "plan").is_valid(plan | {"objective": "x"})
