package node_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/rondo/rondo/node"
)

// Three peers in one program. The first founds the ring, and the others join it.
func Example() {
	ctx := context.Background()
	config := node.Config{Listen: []string{"127.0.0.1:0"}, Memory: true}
	var peers []node.Node
	for range 3 {
		peer, err := node.Start(ctx, config)
		if err != nil {
			log.Fatal(err)
		}
		defer peer.Close()
		peers, config.Bootstrap = append(peers, peer), peer.Addrs()
	}
	if _, err := peers[0].Put(ctx, "greeting", []byte("hello")); err != nil {
		log.Fatal(err)
	}
	item, err := peers[2].Get(ctx, "greeting")
	fmt.Println(string(item.Value), err)
	// Output: hello <nil>
}

func ExampleDial() {
	ctx, peer := context.Background(), startPeer()
	defer peer.Close()
	addresses := peer.Addrs()

	ring, err := node.Dial(ctx, node.DialConfig{Peers: addresses})
	if err != nil {
		log.Fatal(err)
	}
	defer ring.Close()

	fmt.Println(ring.Increment(ctx, "visits", 1))
	_, err = ring.Get(ctx, "absent")
	fmt.Println(errors.Is(err, node.ErrNotFound))
	// Output:
	// 1 <nil>
	// true
}

func ExampleNode_update() {
	ctx, ring := context.Background(), startPeer()
	defer ring.Close()

	for _, guest := range []string{"ada", "alan"} {
		_, err := ring.Update(ctx, "guests", func(item node.Item, found bool) ([]byte, error) {
			if !found {
				return []byte(guest), nil
			}
			return fmt.Appendf(item.Value, ", %s", guest), nil
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	item, err := ring.Get(ctx, "guests")
	fmt.Println(string(item.Value), err)
	// Output: ada, alan <nil>
}

func ExampleTx() {
	ctx, ring := context.Background(), startPeer()
	defer ring.Close()
	if _, err := ring.Put(ctx, "alice", []byte("50")); err != nil {
		log.Fatal(err)
	}

	for range 2 {
		err := ring.Txn(ctx, func(tx *node.Tx) error {
			balance, err := tx.Increment("alice", -30)
			if err != nil {
				return err
			}
			if balance < 0 {
				return errors.New("insufficient funds")
			}
			_, err = tx.Increment("bob", 30)
			return err
		})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// insufficient funds
}

func ExampleOpError() {
	ctx, ring := context.Background(), startPeer()
	defer ring.Close()

	for range 2 {
		ops := []node.Op{
			{Kind: node.OpPut, Key: "user/ada", Value: []byte("Ada"), Options: []node.WriteOption{node.IfAbsent()}},
			{Kind: node.OpIncrement, Key: "user-count", By: 1},
		}
		err := ring.AtomicBatch(ctx, ops)
		fmt.Println(ops[1].Sum, err)
	}
	// Output:
	// 1 <nil>
	// 0 operation 0, on key "user/ada": condition not met
}

// A lock that expires if its holder crashes, and that only its holder can release.
func ExampleIfAbsent() {
	ctx, ring := context.Background(), startPeer()
	defer ring.Close()

	version, err := ring.Put(ctx, "lock", []byte("alice"), node.IfAbsent(), node.WithTTL(time.Hour))
	fmt.Println("alice locks:", err)
	_, err = ring.Put(ctx, "lock", []byte("bob"), node.IfAbsent(), node.WithTTL(time.Hour))
	fmt.Println("bob locks:", err)
	fmt.Println("alice unlocks:", ring.Delete(ctx, "lock", node.IfVersion(version)))
	// Output:
	// alice locks: <nil>
	// bob locks: condition not met
	// alice unlocks: <nil>
}

func ExampleOp() {
	ring := startPeer()
	defer ring.Close()

	ops := []node.Op{
		{Kind: node.OpPut, Key: "stock", Value: []byte("10")},
		{Kind: node.OpIncrement, Key: "stock", By: -3},
		{Kind: node.OpGet, Key: "price"},
	}
	ring.Batch(context.Background(), ops)
	fmt.Println(ops[0].Err, ops[1].Sum, ops[2].Err)
	// Output: <nil> 7 not found
}

// A peer lists its own share of the keys. A single peer owns them all.
func ExampleQuery() {
	ctx, peer := context.Background(), startPeer()
	defer peer.Close()
	for _, key := range []string{"user/ada", "user/alan", "group/admins"} {
		if _, err := peer.Put(ctx, key, nil); err != nil {
			log.Fatal(err)
		}
	}

	for _, arc := range peer.Owned() {
		for item, err := range peer.Items(ctx, node.Query{Prefix: "user/", Arc: arc}) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(item.Key)
		}
	}
	// Unordered output:
	// user/ada
	// user/alan
}

func startPeer() node.Node {
	peer, err := node.Start(context.Background(), node.Config{Listen: []string{"127.0.0.1:0"}, Memory: true})
	if err != nil {
		log.Fatal(err)
	}
	return peer
}
