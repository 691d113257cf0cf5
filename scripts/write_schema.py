"""Prints docs/plan.schema.json from offpath_paths.plan_format. `make format` runs it."""

import json

from pydantic.json_schema import GenerateJsonSchema

from offpath_paths.plan_format import FORMAT, Plan


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


content = Plan.model_json_schema(schema_generator=_Untitled)
content["properties"]["format"] = {"const": FORMAT}
content["required"].insert(0, "format")
print(json.dumps({"$schema": GenerateJsonSchema.schema_dialect, **content}, indent=1))
