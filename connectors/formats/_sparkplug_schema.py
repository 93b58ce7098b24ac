"""The part of Sparkplug B's protobuf schema that holds readings. Protobuf skips the fields left out."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is its name, number and type. A star marks a repeated one.
_MESSAGES = {
    "Payload": "timestamp 1 uint64, *metrics 2 Metric, seq 3 uint64, uuid 4 string, body 5 bytes",
    "Metric": "name 1 string, alias 2 uint64, timestamp 3 uint64, datatype 4 uint32, is_historical 5 bool, "
    "is_null 7 bool, properties 9 PropertySet, int_value 10 uint32, long_value 11 uint64, float_value 12 float, "
    "double_value 13 double, boolean_value 14 bool, string_value 15 string, template_value 18 Template",
    "Template": "*metrics 2 Metric, is_definition 5 bool",
    "PropertySet": "*keys 1 string, *values 2 PropertyValue",
    "PropertyValue": "type 1 uint32, is_null 2 bool, int_value 3 uint32, long_value 4 uint64",
}


def _payload_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", package="sparkplug", syntax="proto2")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in map(str.split, fields.split(", ")):
            label = kinds.LABEL_REPEATED if name.startswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name.lstrip("*"), number=int(number), label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".sparkplug.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if message_name == "Metric" and name.endswith("_value"):
                field.oneof_index = 0
        if message_name == "Metric":
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("sparkplug.Payload"))


Payload = _payload_class()
