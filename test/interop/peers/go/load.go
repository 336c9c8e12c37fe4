// Numbered records that check themselves: the load of bench/broker and of the test of many partitions.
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

const smallValueBytes = 100

// Gives a command of the peer whose arguments are all whole numbers.
func numeric(command func(bootstrap, topic string, numbers []int)) func(string, string, []string) {
	return func(bootstrap, topic string, arguments []string) {
		var numbers []int
		for _, text := range arguments {
			numbers = append(numbers, must(strconv.Atoi(text)))
		}
		command(bootstrap, topic, numbers)
	}
}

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

func numberedRecord(number, partitions, valueBytes int) *kgo.Record {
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
func create(bootstrap, topic string, numbers []int) {
	createTopic(loadClient(bootstrap, topic), topic, numbers[0])
}

func remove(bootstrap, topic string, _ []int) {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.Topics = []string{topic}, []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}}
	check(kerr.ErrorForCode(must(request.RequestWith(background, loadClient(bootstrap, topic))).Topics[0].ErrorCode))
}

func firstRecord(bootstrap, topic string, _ []int) {
	client := loadClient(bootstrap, topic)
	createTopic(client, topic, 1)
	check(client.ProduceSync(background, numberedRecord(0, 1, smallValueBytes)).FirstErr())
	fmt.Println("acknowledged")
}

// Arguments: PARTITIONS COUNT BYTES. Prints records per second.
func produceRate(bootstrap, topic string, numbers []int) {
	partitions, count := numbers[0], numbers[1]
	client := loadClient(bootstrap, topic, kgo.MaxBufferedRecords(50_000))
	// The first record waits for a leader and a producer id, which are not part of the rate.
	check(client.ProduceSync(background, numberedRecord(0, partitions, numbers[2])).FirstErr())
	began := time.Now()
	for number := 1; number < count; number++ {
		client.Produce(background, numberedRecord(number, partitions, numbers[2]), func(_ *kgo.Record, err error) { check(err) })
	}
	check(client.Flush(background))
	fmt.Println(float64(count-1) / time.Since(began).Seconds())
}

// Arguments: PARTITIONS COUNT. Prints records per second, and fails unless each record is where produceRate put it.
func fetchRate(bootstrap, topic string, numbers []int) {
	partitions, count := numbers[0], numbers[1]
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

// Arguments: COUNT RATE. Sends at a steady rate, and prints the 99th percentile of the milliseconds from when a
// record was due to be sent until it is consumed. A stall so counts against every record that it holds up.
func latency(bootstrap, topic string, numbers []int) {
	count, interval := numbers[0], time.Second/time.Duration(numbers[1])
	producer, consumer := loadClient(bootstrap, topic), loadClient(bootstrap, topic, kgo.ConsumeTopics(topic))
	check(producer.ProduceSync(background, numberedRecord(0, 1, smallValueBytes)).FirstErr())
	check(consumer.PollRecords(background, 1).Err())
	began := time.Now()
	dueOf := func(number int) time.Time { return began.Add(time.Duration(number) * interval) }
	go func() {
		for number := range count {
			time.Sleep(time.Until(dueOf(number)))
			producer.Produce(background, numberedRecord(number, 1, smallValueBytes), func(_ *kgo.Record, err error) { check(err) })
		}
	}()
	times := make([]float64, 0, count)
	for len(times) < count {
		fetches := consumer.PollFetches(background)
		check(fetches.Err())
		now := time.Now()
		fetches.EachRecord(func(record *kgo.Record) {
			if int(binary.BigEndian.Uint64(record.Value)) != len(times) {
				log.Fatalf("Offset %d holds the wrong record.", record.Offset)
			}
			times = append(times, now.Sub(dueOf(len(times))).Seconds()*1000)
		})
	}
	slices.Sort(times)
	fmt.Println(times[count*99/100])
}

// Arguments: PARTITIONS COUNT. One producer commits transactions in a row, each with a record for each partition.
// Prints transactions per second, and fails unless a committed read then finds every record in order.
func transactionRate(bootstrap, topic string, numbers []int) {
	partitions, count := numbers[0], numbers[1]
	client := loadClient(bootstrap, topic, kgo.TransactionalID(topic), kgo.ConcurrentTransactionsBackoff(time.Millisecond))
	commit := func(turn int) {
		check(client.BeginTransaction())
		records := make([]*kgo.Record, partitions)
		for partition := range records {
			records[partition] = numberedRecord(turn*partitions+partition, partitions, smallValueBytes)
		}
		check(client.ProduceSync(background, records...).FirstErr())
		check(client.EndTransaction(background, kgo.TryCommit))
	}
	commit(0)
	began := time.Now()
	for turn := 1; turn <= count; turn++ {
		commit(turn)
	}
	rate := float64(count) / time.Since(began).Seconds()
	consumer := loadClient(bootstrap, topic, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	turns := make([]int, partitions)
	for slices.Min(turns) <= count {
		fetches := consumer.PollFetches(background)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			if int(binary.BigEndian.Uint64(record.Value)) != turns[record.Partition]*partitions+int(record.Partition) {
				log.Fatalf("Partition %d holds the wrong record at offset %d.", record.Partition, record.Offset)
			}
			turns[record.Partition]++
		})
	}
	fmt.Println(rate)
}
