"""Saves a protobuf request in which some string is not UTF-8, such as text cut inside an emoji.

Protobuf refuses the whole message for one such string, so the request is read again with a copy
of the schema whose strings are bytes.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

_Field = descriptor_pb2.FieldDescriptorProto
_pool = descriptor_pool.DescriptorPool()


def repair(descriptor: Any, body: bytes) -> bytes:
    """Raises `DecodeError` if more than the text is wrong."""
    _copy_file(descriptor.file)
    message = message_factory.GetMessageClass(_pool.FindMessageTypeByName(descriptor.full_name)).FromString(
        body
    )
    _replace_bad_text(message, descriptor)
    return message.SerializeToString()


@cache
def _copy_file(file: Any) -> None:
    for dependency in file.dependencies:
        _copy_file(dependency)
    copy = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    messages = list(copy.message_type)
    for message in messages:
        messages.extend(message.nested_type)
        for field in message.field:
            if field.type == _Field.TYPE_STRING:
                field.type = _Field.TYPE_BYTES
    _pool.Add(copy)


def _replace_bad_text(message: Message, strict: Any) -> None:
    for field, value in message.ListFields():
        original = strict.fields_by_number[field.number]
        if original.type == _Field.TYPE_MESSAGE:
            for child in [value] if isinstance(value, Message) else value:
                _replace_bad_text(child, original.message_type)
        elif original.type == _Field.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
