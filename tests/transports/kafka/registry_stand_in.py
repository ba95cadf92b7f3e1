"""The part of Confluent's Schema Registry API that serializers and readers use, and serializers that talk to it."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        registry, given = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(re.match(r"/subjects/([^/?]+)", self.path)[1])
        schema = {key: given[key] for key in ("schema", "schemaType", "references") if given.get(key, "AVRO") != "AVRO"}
        if schema not in registry.schemas:
            registry.schemas.append(schema)
        number, versions = registry.schemas.index(schema) + 1, registry.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        self._answer(200, schema | {"id": number, "subject": subject, "version": versions.index(number) + 1})

    def do_GET(self):
        registry, url = self.server, urlsplit(self.path)
        registry.requests.append(self.path)
        if registry.failure:
            return self._answer(*registry.failure)
        if registry.login and self.headers["Authorization"] != f"Basic {base64.b64encode(registry.login).decode()}":
            return self._answer(401, {"error_code": 401, "message": "Unauthorized"})
        if found := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", url.path):
            number = registry.subjects[unquote(found[1])][int(found[2]) - 1]
        elif found := re.fullmatch(r"/schemas/ids/(\d+)", url.path):
            number = int(found[1])
        else:
            return self._answer(404, {"error_code": 404, "message": "HTTP 404 Not Found"})
        if not 0 < number <= len(registry.schemas):
            return self._answer(404, {"error_code": 40403, "message": f"Schema {number} not found"})
        schema = registry.schemas[number - 1]
        if schema.get("schemaType") == "PROTOBUF" and parse_qs(url.query).get("format") != ["serialized"]:
            schema = schema | {"schema": 'syntax = "proto3";'}  # by default a registry gives the file's text
        self._answer(200, schema)

    def _answer(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    def __init__(self, port=0, tls=None, schemas=()):
        super().__init__(("127.0.0.1", port), _Handler)
        self.schemas, self.subjects, self.requests = list(schemas), {}, []
        self.failure = self.login = None  # the status and body of each answer to a reader; b"user:password"
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.client = SchemaRegistryClient({"url": self.url})
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def avro(self, schema, references=()):
        return _writer(
            AvroSerializer(self.client, Schema(json.dumps(schema), "AVRO", list(references)), conf=_BY_TOPIC)
        )

    def json(self, schema):
        return _writer(JSONSerializer(json.dumps(schema), self.client, conf=_BY_TOPIC))

    def protobuf(self, kind):
        write = _writer(ProtobufSerializer(kind, self.client, conf=_BY_TOPIC))
        return lambda fields: write(kind(**fields))


_BY_TOPIC = {"subject.name.strategy": lambda context, _: f"{context.topic}-value"}


def _writer(serializer):
    return lambda value: serializer(value, SerializationContext("sensors", MessageField.VALUE))


def compiled(folder, files):
    """Runs protoc on these texts, by file name. Returns a function from a message's name to its class."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f'syntax = "proto3";\n{text}')
    known, out = protoc._get_resource_file_name("grpc_tools", "_proto"), folder / "descriptors"
    assert not protoc.main(["protoc", f"-I{folder}", f"-I{known}", "--include_imports", f"-o{out}", *files])
    pool = descriptor_pool.DescriptorPool()
    for file in FileDescriptorSet.FromString(out.read_bytes()).file:
        pool.AddSerializedFile(file.SerializeToString())
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
