// Transactional load from franz-go, which speaks transactions v2. Arguments: BOOTSTRAP TOPIC PARTITIONS NAME.
// Transaction N writes "NAME N" to every partition, and every fifth is aborted. Prints the outcome of each.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func connect() *kgo.Client {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(os.Args[1], ",")...),
		kgo.DefaultProduceTopic(os.Args[2]),
		kgo.TransactionalID(os.Args[4]),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(100*time.Millisecond),
		// A frozen broker's host still accepts connections, and franz-go keeps that coordinator until metadata drops it.
		kgo.MetadataMaxAge(time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.RequestRetries(200),
		kgo.DialTimeout(2*time.Second),
		kgo.RequestTimeoutOverhead(3*time.Second),
		kgo.ProduceRequestTimeout(3*time.Second),
	)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func transact(client *kgo.Client, number, partitions int) (outcome string, err error) {
	if err := client.BeginTransaction(); err != nil {
		return "aborted", err
	}
	records := make([]*kgo.Record, partitions)
	for partition := range records {
		records[partition] = &kgo.Record{Value: []byte(fmt.Sprint(os.Args[4], " ", number)), Partition: int32(partition)}
	}
	if err := client.ProduceSync(context.Background(), records...).FirstErr(); err != nil {
		return "aborted", err
	}
	if number%5 == 4 {
		return "aborted", client.EndTransaction(context.Background(), kgo.TryAbort)
	}
	if err := client.EndTransaction(context.Background(), kgo.TryCommit); err != nil {
		return "unknown", err
	}
	return "committed", nil
}

func main() {
	partitions, _ := strconv.Atoi(os.Args[3])
	client := connect()
	for number := 0; ; number++ {
		outcome, err := transact(client, number, partitions)
		fmt.Println(outcome, number)
		if err != nil {
			log.Println(number, err)
			client.Close()
			client = connect()
		}
		time.Sleep(20 * time.Millisecond)
	}
}
