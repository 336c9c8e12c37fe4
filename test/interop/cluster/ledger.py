"""The load of ledger.go from librdkafka, which speaks transactions v1."""
import itertools
import sys
import time

from confluent_kafka import KafkaException, Producer

bootstrap, topic, partitions, name = sys.argv[1:]


def persist(call):
    while True:
        try:
            return call(3)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


def connect():
    producer = Producer({
        'bootstrap.servers': bootstrap,
        'transactional.id': name,
        'linger.ms': 0,
        'socket.timeout.ms': 4000,
        'socket.connection.setup.timeout.ms': 2000,
        'reconnect.backoff.max.ms': 500,
        'topic.metadata.refresh.interval.ms': 1000,
        'log_level': 2,
        'on_delivery': lambda error, _: error and print(error, file=sys.stderr),
    })
    persist(producer.init_transactions)
    return producer


producer = connect()
for number in itertools.count():
    try:
        producer.begin_transaction()
        for partition in range(int(partitions)):
            producer.produce(topic, f'{name} {number}', partition=partition)
        producer.flush()
        persist(producer.abort_transaction if number % 5 == 4 else producer.commit_transaction)
        print('aborted' if number % 5 == 4 else 'committed', number, flush=True)
    except KafkaException as failure:
        print('aborted' if number % 5 == 4 else 'unknown', number, flush=True)
        print(number, failure, file=sys.stderr)
        producer = connect()
    time.sleep(0.02)
