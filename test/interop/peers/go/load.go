package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const valueBytes = 100

// The default waits after "no leader yet" are longer than some of the times being measured.
func loadClient(bootstrap, topic string, options ...kgo.Opt) *kgo.Client {
	return newClient(bootstrap, append(options,
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
	)...)
}

func numberedRecord(number, partitions int) *kgo.Record {
	value := make([]byte, valueBytes)
	binary.BigEndian.PutUint64(value, uint64(number))
	return &kgo.Record{Value: value, Partition: int32(number % partitions)}
}

func createTopic(client *kgo.Client, topic string, partitions int) {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: int32(partitions), ReplicationFactor: 1}}
	check(kerr.ErrorForCode(must(request.RequestWith(background, client)).Topics[0].ErrorCode))
}

// Arguments: PARTITIONS.
func create(bootstrap, topic string, arguments []string) {
	createTopic(loadClient(bootstrap, topic), topic, must(strconv.Atoi(arguments[0])))
}

func firstRecord(bootstrap, topic string, _ []string) {
	client := loadClient(bootstrap, topic)
	createTopic(client, topic, 1)
	check(client.ProduceSync(background, numberedRecord(0, 1)).FirstErr())
	fmt.Println("acknowledged")
}

// Arguments: PARTITIONS COUNT. Prints records per second.
func produceRate(bootstrap, topic string, arguments []string) {
	partitions, count := must(strconv.Atoi(arguments[0])), must(strconv.Atoi(arguments[1]))
	client := loadClient(bootstrap, topic, kgo.MaxBufferedRecords(50_000))
	// The first record waits for a leader and a producer id, which are not part of the rate.
	check(client.ProduceSync(background, numberedRecord(0, partitions)).FirstErr())
	began := time.Now()
	for number := 1; number < count; number++ {
		client.Produce(background, numberedRecord(number, partitions), func(_ *kgo.Record, err error) { check(err) })
	}
	check(client.Flush(background))
	fmt.Println(float64(count-1) / time.Since(began).Seconds())
}

// Arguments: PARTITIONS COUNT. Prints records per second, and fails unless each record is where produceRate put it.
func consumeRate(bootstrap, topic string, arguments []string) {
	partitions, count := must(strconv.Atoi(arguments[0])), must(strconv.Atoi(arguments[1]))
	began := time.Now()
	client := loadClient(bootstrap, topic, kgo.ConsumeTopics(topic))
	for read := 0; read < count; {
		fetches := client.PollFetches(background)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			if int64(binary.BigEndian.Uint64(record.Value)) != record.Offset*int64(partitions)+int64(record.Partition) {
				log.Fatalf("Partition %d holds the wrong record at offset %d.", record.Partition, record.Offset)
			}
			read++
		})
	}
	fmt.Println(float64(count) / time.Since(began).Seconds())
}

// Arguments: COUNT. With one record in flight, prints the median and the 99th percentile of the milliseconds
// from sending it until it is both acknowledged and consumed.
func latency(bootstrap, topic string, arguments []string) {
	count := must(strconv.Atoi(arguments[0]))
	producer, consumer := loadClient(bootstrap, topic), loadClient(bootstrap, topic, kgo.ConsumeTopics(topic))
	times := make([]float64, count)
	for number := range times {
		began := time.Now()
		check(producer.ProduceSync(background, numberedRecord(number, 1)).FirstErr())
		check(consumer.PollRecords(background, 1).Err())
		times[number] = time.Since(began).Seconds() * 1000
	}
	slices.Sort(times)
	fmt.Println(times[count/2], times[count*99/100])
}
