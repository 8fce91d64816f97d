// Lock edits a document in a ring under a lock: it gives the document to a
// command, and stores what the command prints. Editors are mutually exclusive, and one that
// stalls until its lock expires cannot overwrite the work of the next.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rondo/rondo/node"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	peers := flag.String("peers", "127.0.0.1:7400", "comma-separated peer addresses")
	keyFile := flag.String("ring-key-file", "", "the ring's key, if it has one")
	ttl := flag.Duration("ttl", 10*time.Second, "how long the lock outlives a crashed holder")
	flag.Parse()
	if flag.NArg() < 2 {
		return errors.New("usage: lock [flags] DOCUMENT COMMAND [ARGUMENT…]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	key, err := node.ReadRingKey(*keyFile)
	if err != nil {
		return err
	}
	ring, err := node.Dial(ctx, node.DialConfig{Peers: strings.Split(*peers, ","), RingKey: key})
	if err != nil {
		return err
	}
	defer ring.Close()
	return editDocument(ctx, ring, flag.Arg(0), *ttl, newCommandEditor(flag.Args()[1:]...))
}

// An editor returns a document's next text. It should stop when its context ends.
type editor func(ctx context.Context, text string) (string, error)

func newCommandEditor(args ...string) editor {
	return func(ctx context.Context, text string) (string, error) {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(text), os.Stderr
		out, err := cmd.Output()
		return string(out), err
	}
}

func editDocument(ctx context.Context, ring node.Node, name string, ttl time.Duration, change editor) error {
	return lock{ring, "lock/" + name, ttl}.hold(ctx, func(ctx context.Context, token node.Version) error {
		doc := document{ring, "document/" + name}
		text, err := doc.read(ctx, token)
		if err != nil {
			return err
		}
		text, err = change(ctx, text)
		if err != nil {
			return err
		}
		return doc.write(ctx, token, text)
	})
}
