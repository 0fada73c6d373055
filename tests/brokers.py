"""Real peers for the connectors, on loopback: a Kafka broker, mosquitto, and a receiver of webhooks."""

import getpass
import http.server
import json
import logging
import os
import select
import shutil
import socket
import ssl
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

import confluent_kafka
import confluent_kafka.admin
import paho.mqtt.client as paho

from server import wait_until
from support import ROOT
from support.maven import fetch_jars

USER, PASSWORD = "weir", "a-secret-9f3"
QUIET = logging.getLogger("brokers")


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def new_topic():
    return f"t{uuid.uuid4().hex[:12]}"


def encoded(message):
    return json.dumps(message) if isinstance(message, dict) else message


class Certificates:
    """A self-signed certificate for 127.0.0.1, which serves as authority, server and client, and a stranger's."""

    def __init__(self, folder):
        self.cert, self.key, self.stranger = folder / "cert.pem", folder / "key.pem", folder / "stranger.pem"
        for cert, key in ((self.cert, self.key), (self.stranger, folder / "stranger.key")):
            request = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
            names = ["-subj", f"/CN={cert.stem}", "-addext", "subjectAltName=IP:127.0.0.1"]
            command = ["openssl", *request.split(), *names, "-out", cert, "-keyout", key]
            subprocess.run(command, check=True, capture_output=True)


class Daemon:
    """A program that listens on `self.port`. It may be stopped and started again, with the same files and ports."""

    def start(self):
        with open(self.folder / "output.log", "a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
        try:
            wait_until(self.listens)
        except BaseException:
            self.close()
            raise

    def listens(self):
        assert self.process.poll() is None, (self.folder / "output.log").read_text()[-3000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def close(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def away(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class Kafka(Daemon):
    """One node in KRaft mode. `secure_port` wants TLS, a client certificate, and SASL as USER with PASSWORD."""

    def __init__(self, folder, certificates):
        self.folder = folder
        self.port, self.secure_port, controller = free_ports(3)
        self.address = f"127.0.0.1:{self.port}"
        (folder / "server.pem").write_text(certificates.key.read_text() + certificates.cert.read_text())
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://127.0.0.1:{self.secure_port}"
        modules = "org.apache.kafka.common.security"
        settings = folder / "server.properties"
        settings.write_text(f"""
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners={listeners},CONTROLLER://127.0.0.1:{controller}
advertised.listeners={listeners}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
listener.name.sasl_ssl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.sasl_ssl.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location={folder / "server.pem"}
ssl.truststore.type=PEM
ssl.truststore.location={certificates.cert}
log.dirs={folder / "data"}
log.cleaner.dedupe.buffer.size=4000000
log.index.size.max.bytes=100000
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=300
num.io.threads=2
num.network.threads=1
""")
        jars = fetch_jars(ROOT / "tests/kafka/pom.xml")
        java = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{jars}/*"]
        java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        user = f"SCRAM-SHA-256=[name={USER},password={PASSWORD}]"
        storage = ["kafka.tools.StorageTool", "format", "-t", "d2Vpci10ZXN0LWJyb2tlcg", "-S", user, "-c", settings]
        subprocess.run([*java, *storage], check=True, stdout=subprocess.DEVNULL)
        self.command = [*java, "kafka.Kafka", settings]
        self.start()
        self.admin = confluent_kafka.admin.AdminClient(self.settings())
        self.shared_producer = self.producer()

    def settings(self, **more):
        more = {name.replace("_", "."): value for name, value in more.items()}
        return {"bootstrap.servers": self.address, "reconnect.backoff.max.ms": 500, "logger": QUIET} | more

    def producer(self, **more):
        return confluent_kafka.Producer(self.settings(enable_idempotence=True, **more))

    def url(self, topic):
        return f"kafka://{self.address}/{topic}"

    def create(self, partitions=1, topic=None, **config):
        """Makes a topic, and gives its name."""
        topic = topic or new_topic()
        config = {name.replace("_", "."): str(value) for name, value in config.items()}
        self.admin.create_topics([confluent_kafka.admin.NewTopic(topic, partitions, config=config)])[topic].result()
        wait_until(lambda: self.partitions(topic) == partitions)
        return topic

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=60).topics.get(topic)
        return len(found.partitions) if found else 0

    def ends(self, topic):
        """The next offset of each partition, which counts what is not committed too."""
        latest = confluent_kafka.admin.OffsetSpec.latest()
        wanted = {
            confluent_kafka.TopicPartition(topic, each): latest
            for each in range(wait_until(lambda: self.partitions(topic)))
        }

        def ask():
            # A broker that has just come back listens before it leads.
            with suppress(confluent_kafka.KafkaException):
                return [answer.result().offset for answer in self.admin.list_offsets(wanted).values()]

        return wait_until(ask)

    def send(self, topic, messages, partition=0, producer=None):
        """A message is a dict, text, bytes, or None for a tombstone. The broker has them all on return."""
        producer = producer or self.shared_producer
        failures = []
        for message in messages:
            producer.produce(topic, encoded(message), partition=partition, on_delivery=lambda e, _: failures.append(e))
        assert producer.flush(60) == 0
        assert not any(failures)

    def read(self, topic):
        """The committed messages that the topic has now, partition by partition."""
        unread = self.partitions(topic)
        settings = self.settings(
            group_id="tests", enable_auto_commit=False, enable_partition_eof=True, fetch_wait_max_ms=10
        )
        messages, ended = [], set()
        with closing(confluent_kafka.Consumer(settings)) as consumer:
            start = confluent_kafka.OFFSET_BEGINNING
            consumer.assign([confluent_kafka.TopicPartition(topic, each, start) for each in range(unread)])
            while len(ended) < unread:
                message = wait_until(lambda: (m := consumer.poll(1)) is not None and [m])[0]
                if not message.error():
                    messages.append(message)
                elif message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
        return sorted(messages, key=lambda message: message.partition())

    def rows(self, topic):
        return [json.loads(message.value()) for message in self.read(topic)]


class Mosquitto(Daemon):
    """`secure_port` wants TLS, a client certificate, and USER with PASSWORD. Sessions outlast a restart."""

    def __init__(self, folder, certificates):
        self.folder = folder
        self.port, self.secure_port = free_ports(2)
        subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", USER, PASSWORD], check=True)
        (folder / "mosquitto.conf").write_text(f"""
per_listener_settings true
user {getpass.getuser()}
persistence true
persistence_location {folder}/
max_queued_messages 1000000
message_size_limit 18000000
log_type all
log_dest stderr
listener {self.port} 127.0.0.1
allow_anonymous true
listener {self.secure_port} 127.0.0.1
password_file {folder / "passwords"}
cafile {certificates.cert}
certfile {certificates.cert}
keyfile {certificates.key}
require_certificate true
""")
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self.command = [program, "-c", folder / "mosquitto.conf"]
        self.start()

    def url(self, topic):
        return f"mqtt://127.0.0.1:{self.port}/{topic}"

    def await_subscriber(self, topic):
        wait_until(lambda: f"\t{topic} (QoS 1)" in (self.folder / "output.log").read_text())

    @contextmanager
    def client(self, **options):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, **options)
        client.reconnect_delay_set(0.1, 0.1)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def send(self, topic, messages, retain=False):
        with self.client() as client:
            for sent in [client.publish(topic, encoded(message), qos=1, retain=retain) for message in messages]:
                sent.wait_for_publish(60)

    @contextmanager
    def listen(self, topic):
        """Gives a list that grows by each message's payload, also across a restart of the broker."""
        payloads = []
        with self.client(client_id=new_topic(), clean_session=False) as client:
            client.on_message = lambda _client, _user, message: payloads.append(message.payload)
            client.subscribe(topic, qos=1)
            self.await_subscriber(topic)
            yield payloads


@contextmanager
def tls_gateway(port, certificates):
    """Gives the port at which one client reaches `port` through TLS, with many packets in each record."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.cert, certificates.key)

    def relay(listener):
        with (
            suppress(OSError),
            context.wrap_socket(listener.accept()[0], server_side=True) as outer,
            socket.create_connection(("127.0.0.1", port)) as inner,
        ):
            while True:
                for source in select.select([outer, inner], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (inner if source is outer else outer).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        yield listener.getsockname()[1]


@dataclass
class Request:
    path: str
    headers: object
    body: bytes
    time: float
    status: int = 0


class Receiver(http.server.ThreadingHTTPServer):
    """Keeps each POST in `requests`, and answers with `answer(request)`: a status, or a status and headers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = Request(self.path, self.headers, body, time.monotonic())
            answer = self.server.answer(request)
            request.status, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.server.requests.append(request)
            self.send_response(request.status)
            for name, value in ({"Content-Length": "0"} | headers).items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self, certificates=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.requests = []
        self.answer = lambda _request: 200
        self.url = f"{'https' if certificates else 'http'}://127.0.0.1:{self.server_port}/hook"
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates.cert, certificates.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """A sender that is killed leaves in the middle of a request."""

    def close(self):
        self.shutdown()
        self.server_close()

    def rows(self):
        """Those of the requests that it accepted."""
        return [json.loads(line) for each in self.requests if each.status == 200 for line in each.body.splitlines()]
