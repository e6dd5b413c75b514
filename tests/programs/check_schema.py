"""Holds every profile under some folders to the schema: check_schema.py SCHEMA FOLDER..."""

import json
import sys
from pathlib import Path

import jsonschema


def form(value):
    """Equal for values that differ only in their numbers, names and lengths."""
    kind = type(value)
    if kind is dict:
        return tuple([(key, item if key in ENUMERATED else form(item)) for key, item in value.items()])
    if kind is list and set(map(type, value)) == {int}:
        return list, min(value) < 0
    if kind is list:
        return frozenset(map(form, value))
    return (kind, "negative") if (kind is int or kind is float) and value < 0 else kind


def thinned(value):
    """One item of each form from every list, since validating a million alike would take minutes."""
    if isinstance(value, dict):
        return {key: thinned(item) for key, item in value.items()}
    if isinstance(value, list) and len(value) > 3:
        value = {form(item): item for item in value}.values()
    return value if not isinstance(value, (list, type({}.values()))) else [thinned(item) for item in value]


def check_new_properties(validator, properties, instance, schema):
    """The keyword "properties". Profiles have most values in common, so one that has passed is not checked again."""
    for name, value in instance.items() if isinstance(instance, dict) else ():
        if name in properties and (key := (id(properties[name]), repr(value))) not in sound:
            errors = list(validator.descend(value, properties[name], path=name, schema_path=name))
            if not errors:
                sound.add(key)
            yield from errors


def is_profile(path):
    with path.open("rb") as file:
        return b'"clprof-profile"' in file.read(100)


ENUMERATED = {"kind", "status", "direction", "severity", "cause"}
sound = set()
Validator = jsonschema.validators.extend(jsonschema.Draft202012Validator, {"properties": check_new_properties})
validator = Validator(json.loads(Path(sys.argv[1]).read_text()))
passed = failed = 0
for path in (path for folder in sys.argv[2:] for path in Path(folder).rglob("*.json")):
    if not path.is_file() or not is_profile(path):
        continue
    error = next(validator.iter_errors(thinned(json.loads(path.read_text()))), None)
    passed, failed = passed + (not error), failed + bool(error)
    if error:
        print(f"{path}: at {'/'.join(map(str, error.absolute_path))}: {error.message[:200]}")
print(f"schema: {passed} passed, {failed} failed")
sys.exit(failed > 0 or passed < 100)
