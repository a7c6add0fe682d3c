"""Decodes OTLP profiles with the protocol's own classes, checks its rules, and prints JSON.

It runs under the Python of tools/fetch-runtimes. The arguments are files of requests.
"""
import json
import sys

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2

TABLES = ("mapping", "location", "function", "link", "string", "attribute", "stack")


def value_of(any_value):
    return getattr(any_value, any_value.WhichOneof("value"))


class Tables:
    def __init__(self, dictionary):
        self.tables = {name: getattr(dictionary, f"{name}_table") for name in TABLES}
        self.used = {name: {0} for name in TABLES}
        for name, table in self.tables.items():
            packed = [item if name == "string" else item.SerializeToString() for item in table]
            assert len(set(packed)) == len(packed), name
            assert not any(table[0].trace_id + table[0].span_id if name == "link" else packed[0])

    def get(self, name, index):
        self.used[name].add(index)
        return self.tables[name][index]

    def attributes(self, indexes):
        items = [self.get("attribute", index) for index in indexes]
        for item in items:
            self.get("string", item.unit_strindex)
        found = {self.get("string", item.key_strindex): value_of(item.value) for item in items}
        assert len(found) == len(indexes)
        return found

    def type(self, message):
        return "/".join(self.get("string", index)
                        for index in (message.type_strindex, message.unit_strindex))

    def frames(self, index):
        location = self.get("location", index)
        mapping = self.get("mapping", location.mapping_index)
        assert not location.mapping_index or (
            mapping.memory_start <= location.address < mapping.memory_limit)
        for line in location.lines:
            function = self.get("function", line.function_index)
            name, _, _ = (self.get("string", index) for index in (
                function.name_strindex, function.system_name_strindex, function.filename_strindex))
            yield {"name": name, "file": self.get("string", mapping.filename_strindex),
                   **self.attributes(location.attribute_indices),
                   **self.attributes(mapping.attribute_indices)}


def samples(packed):
    request = profiles_service_pb2.ExportProfilesServiceRequest.FromString(packed)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size
    tables = Tables(request.dictionary)
    for resource in request.resource_profiles:
        [scope] = resource.scope_profiles
        for profile in scope.profiles:
            assert len(profile.profile_id) == 16
            for sample in profile.samples:
                link = tables.get("link", sample.link_index)
                [value] = sample.values
                yield {"resource": {pair.key: value_of(pair.value)
                                    for pair in resource.resource.attributes},
                       "type": tables.type(profile.sample_type), "period": profile.period,
                       "period_type": tables.type(profile.period_type), "value": value,
                       "link": [link.trace_id.hex(), link.span_id.hex()],
                       "attributes": tables.attributes(sample.attribute_indices),
                       "frames": [frame for index in
                                  tables.get("stack", sample.stack_index).location_indices
                                  for frame in tables.frames(index)]}
    assert all(len(tables.used[name]) == len(tables.tables[name]) for name in TABLES)


def main():
    found = []
    for path in sys.argv[1:]:
        with open(path, "rb") as file:
            found += samples(file.read())
    json.dump(found, sys.stdout)


main()
