"""Writes the events PREFIX-0 to PREFIX-3 with Confluent's serializers: BROKER REGISTRY LOGIN TOPIC avro|json PREFIX."""

import json
import sys
from datetime import datetime, timezone
from decimal import Decimal

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

broker, url, login, topic, kind, prefix = sys.argv[1:]
registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": login})
at = datetime(2026, 1, 2, 3, 4, 5, 678901, timezone.utc)


def avro_serializers(version, conf):
    cost = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
    charge = {"type": "record", "name": "Charge", "fields": [{"name": "cost", "type": cost}]}
    registry.register_schema("charge", Schema(json.dumps(charge), "AVRO"))
    fields = [
        {"name": "charge", "type": "Charge"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    ] + [{"name": "note", "type": ["null", "string"], "default": None}] * version
    event = json.dumps({"type": "record", "name": "Event", "fields": fields})
    schema = Schema(event, "AVRO", [SchemaReference("Charge", "charge", 1)])
    return AvroSerializer(registry, '"string"', conf=conf), AvroSerializer(registry, schema, conf=conf)


def json_serializers(version, conf):
    event = {"title": f"Event{version}", "type": "object"}
    key = {"title": "Key", "type": "string"}
    return JSONSerializer(json.dumps(key), registry, conf=conf), JSONSerializer(json.dumps(event), registry, conf=conf)


producer = Producer({"bootstrap.servers": broker, "compression.type": "zstd", "enable.idempotence": True})
for number in range(4):
    version = number % 2
    conf = {
        "schema.id.serializer": header_schema_id_serializer if number >= 2 else prefix_schema_id_serializer,
        "subject.name.strategy.type": "TOPIC",
    }
    if kind == "avro":
        keys, values = avro_serializers(version, conf)
        event = {"charge": {"cost": Decimal("-12.34")}, "at": at}
    else:
        keys, values = json_serializers(version, conf)
        event = {"charge": {"cost": "-12.34"}, "at": at.isoformat()}
    if version:
        event["note"] = "größer"
    headers = []
    key = keys(f"{prefix}-{number}", SerializationContext(topic, MessageField.KEY, headers))
    value = values(event, SerializationContext(topic, MessageField.VALUE, headers))
    producer.produce(topic, key=key, value=value, headers=headers)
sys.exit(producer.flush(30))
