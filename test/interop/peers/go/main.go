// franz-go behind the commands that support/clients.ts describes, and a numbered load.
package main

import (
	"context"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

var background = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[Value any](value Value, err error) Value {
	check(err)
	return value
}

func newClient(bootstrap string, options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(bootstrap))...))
}

func main() {
	commands := map[string]func(bootstrap, topic string, arguments []string){
		"produce":          produce,
		"consume":          consume,
		"transact":         transact,
		"create":           numeric(create),
		"delete":           numeric(remove),
		"first-record":     numeric(firstRecord),
		"produce-rate":     numeric(produceRate),
		"fetch-rate":       numeric(fetchRate),
		"latency":          numeric(latency),
		"transaction-rate": numeric(transactionRate),
	}
	commands[os.Args[1]](os.Args[2], os.Args[3], os.Args[4:])
}
