"""Reads and writes pprof with Google's protobuf library, and none of cairn's code."""

import collections
import gzip

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Fields are numbered from 1. A * repeats, and the default type is int64.
MESSAGES = {
    "Profile": """sample_type*:ValueType sample*:Sample mapping*:Mapping location*:Location
        function*:Function string_table*:string drop_frames keep_frames time_nanos duration_nanos
        period_type:ValueType period comment* default_sample_type""",
    "ValueType": "type unit",
    "Sample": "location_id*:uint64 value* label*:Label",
    "Label": "key str num num_unit",
    "Mapping": """id:uint64 memory_start:uint64 memory_limit:uint64 file_offset:uint64 filename
        build_id has_functions:bool has_filenames:bool has_line_numbers:bool
        has_inline_frames:bool""",
    "Location": "id:uint64 mapping_id:uint64 address:uint64 line*:Line is_folded:bool",
    "Line": "function_id:uint64 line column",
    "Function": "id:uint64 name system_name filename start_line",
}


# cairn's timeline, which pprof's own schema lacks.
TIMELINE_FIELD = 1931
TIMELINE_FIELDS = {"Profile": "timeline", "Sample": "moments"}


def message_class():
    file = descriptor_pb2.FileDescriptorProto(name="profile.proto", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, text in enumerate(fields.split(), 1):
            word, _, kind = text.partition(":")
            field = message.field.add(name=word.rstrip("*"), number=number)
            field.label = field.LABEL_REPEATED if "*" in word else field.LABEL_OPTIONAL
            if kind in MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{(kind or 'int64').upper()}")
        if name in TIMELINE_FIELDS:
            field = message.field.add(name=TIMELINE_FIELDS[name], number=TIMELINE_FIELD)
            field.label, field.type = field.LABEL_REPEATED, field.TYPE_UINT64
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName("Profile"))


Message = message_class()
Sample = collections.namedtuple("Sample", "frames values labels")


def by_id(rows):
    table = {row.id: row for row in rows}
    assert len(table) == len(rows) and 0 not in table
    return table


class Pprof:
    """Fails on a broken reference, or a string that is not UTF-8. Frames are from the root."""

    def __init__(self, packed):
        plain = gzip.decompress(packed)
        self.size = len(plain)
        self.message = message = Message.FromString(plain)
        self.strings = texts = list(message.string_table)
        self.types = [f"{texts[t.type]}/{texts[t.unit]}" for t in message.sample_type]
        self.comments = [texts[index] for index in message.comment]
        self.build_ids = {texts[m.filename]: texts[m.build_id] for m in message.mapping}
        assert texts[0] == ""

        functions, mappings, names = by_id(message.function), by_id(message.mapping), {}
        for number, location in by_id(message.location).items():
            mapping = mappings[location.mapping_id]
            assert mapping.memory_start <= location.address < mapping.memory_limit
            assert location.line
            names[number] = [texts[functions[line.function_id].name] for line in location.line]
        self.locations = list(names.values())
        self.places = [
            (texts[function.name], texts[function.filename], line.line, function.start_line)
            for location in message.location
            for line in location.line
            for function in [functions[line.function_id]]
        ]

        self.samples = []
        for sample in message.sample:
            frames = [name for number in sample.location_id for name in names[number]]
            labels = {texts[label.key]: label.num or texts[label.str] for label in sample.label}
            assert len(sample.value) == len(self.types)
            self.samples.append(Sample(tuple(reversed(frames)), tuple(sample.value), labels))

    def total(self, index=0):
        return sum(sample.values[index] for sample in self.samples)


def moments(packed, state):
    """Returns the tick's length, and for each tick the counts of the samples in this state."""
    profile, by_tick = Pprof(packed), collections.Counter()
    for raw, sample in zip(profile.message.sample, profile.samples):
        if sample.labels["state"] == state:
            for tick, count in zip(raw.moments[::2], raw.moments[1::2]):
                by_tick[tick] += count
    return profile.message.timeline[0], by_tick
