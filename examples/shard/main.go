// Shard is a service whose instances form a ring, and need nothing else. Each
// counts the words of the jobs whose keys it owns, so the work is rebalanced as
// instances join, and fails over when one stops or crashes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/rondo/rondo/node"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	var config node.Config
	flag.StringVar(&config.Data, "data", "shard-data", "the directory for this instance's keys")
	flag.Func("listen", "where to listen for other instances (default 127.0.0.1:7400)", appendTo(&config.Listen))
	flag.Func("bootstrap", "the address of another instance", appendTo(&config.Bootstrap))
	flag.IntVar(&config.VNodes, "vnodes", node.DefaultVNodes, "the number of positions; more balance the work more evenly")
	keyFile := flag.String("ring-key-file", "", "the ring's key, if it has one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	config.RingKey, err = node.ReadRingKey(*keyFile)
	if err != nil {
		return err
	}
	peer, err := node.Start(ctx, config)
	if err != nil {
		return err
	}
	// Closing hands this instance's arcs over at once, and returns any fatal error of the peer.
	defer func() { err = errors.Join(err, peer.Close()) }()
	fmt.Println(peer.Addrs()[0])
	worker{peer}.run(ctx)
	return nil
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}
