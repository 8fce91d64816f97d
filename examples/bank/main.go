// Bank moves money between accounts in a ring. Each transfer is a transaction, so no balance
// becomes negative, and every audit finds the same total.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"

	"github.com/rondo/rondo/node"
)

var errUsage = errors.New("usage: bank [flags] open ACCOUNT AMOUNT | transfer ID FROM TO AMOUNT | audit ACCOUNT…")

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	peers := flag.String("peers", "127.0.0.1:7400", "comma-separated peer addresses")
	keyFile := flag.String("ring-key-file", "", "the ring's key, if it has one")
	flag.Parse()
	if flag.NArg() < 2 {
		return errUsage
	}
	key, err := node.ReadRingKey(*keyFile)
	if err != nil {
		return err
	}
	ctx := context.Background()
	ring, err := node.Dial(ctx, node.DialConfig{Peers: strings.Split(*peers, ","), RingKey: key})
	if err != nil {
		return err
	}
	defer ring.Close()
	return runCommand(ctx, bank{ring}, flag.Arg(0), flag.Args()[1:])
}

func runCommand(ctx context.Context, b bank, command string, args []string) error {
	amount, err := strconv.ParseInt(args[len(args)-1], 10, 64)
	switch isOpen, isTransfer := command == "open" && len(args) == 2, command == "transfer" && len(args) == 4; {
	case command == "audit":
		return printAudit(ctx, b, args)
	case !isOpen && !isTransfer:
		return errUsage
	case err != nil || amount < 0:
		return fmt.Errorf("AMOUNT must be a non-negative integer, got %q", args[len(args)-1])
	case isOpen:
		return b.openAccount(ctx, args[0], amount)
	default:
		return b.transferFunds(ctx, args[0], args[1], args[2], amount)
	}
}

func printAudit(ctx context.Context, b bank, names []string) error {
	balances, total, err := b.readBalances(ctx, names...)
	if err != nil {
		return err
	}
	for i, name := range names {
		fmt.Println(name, balances[i])
	}
	fmt.Println("total", total)
	return nil
}
